package join

import (
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// moment tells which range a snapshot's is a copy of, since the copy has a span id of its own.
type moment struct {
	trace   [16]byte
	service string
	start   time.Duration
	// A top is known by its parent, as it may have been renamed since, and any other range by its name.
	parent [8]byte
	name   string
}

func topMoment(r *profile.Range) moment {
	return moment{trace: r.IDs.Trace, service: r.Service, start: r.Start, parent: r.IDs.Parent}
}

func innerMoment(r *profile.Range) moment {
	return moment{trace: r.IDs.Trace, service: r.Service, start: r.Start, name: r.Name}
}

// sortOutSnapshots sees to it that each request counts once, in its latest state.
func (j *joiner) sortOutSnapshots(withReplaced bool) {
	replaced := j.markReplaced(j.parentsFirst())
	order := j.parentsFirst()
	// within has the traits of the snapshot that each range is in.
	within, copies := make([]profile.Traits, len(j.Ranges)), map[moment]int32{}
	for _, i := range order {
		r := &j.Ranges[i]
		if within[i] = r.Traits & (profile.Snapshot | profile.Replaced); within[i] == 0 && r.Parent != profile.None {
			within[i] = within[r.Parent]
		}
		switch {
		case within[i] == profile.Snapshot && !r.Clipped:
			copies[innerMoment(r)] = i
		case within[i]&profile.Replaced != 0 && !withReplaced:
			j.movedTo[i] = gone
		}
	}
	// A sampled request's spans leave as they end, so a snapshot may repeat some.
	for _, i := range order {
		if copied, ok := copies[innerMoment(&j.Ranges[i])]; ok && within[i] == 0 {
			j.movedTo[i] = copied
		}
	}
	if !withReplaced {
		j.Note(replaced, "Snapshots that are left out, as their requests are there in a later state")
	}
}

// markReplaced finds the snapshots of requests that ended or that have a later snapshot, and counts them.
func (j *joiner) markReplaced(order []int32) (replaced int64) {
	latest := map[moment]*profile.Range{}
	for _, i := range order {
		if r := &j.Ranges[i]; r.Is(profile.Snapshot) {
			latest[topMoment(r)] = r
		}
	}
	for _, i := range order {
		r := &j.Ranges[i]
		if other := latest[topMoment(r)]; other != nil && other.Is(profile.Snapshot) && (r.End > other.End || r.End == other.End && !r.Is(profile.Snapshot)) {
			latest[topMoment(r)] = r
		}
	}
	for _, i := range order {
		if r := &j.Ranges[i]; r.Is(profile.Snapshot) && latest[topMoment(r)] != r {
			r.Traits, r.Parent = r.Traits|profile.Replaced, profile.None
			replaced++
		}
	}
	return replaced
}
