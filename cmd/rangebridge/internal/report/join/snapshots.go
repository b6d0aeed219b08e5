package join

import (
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// moment tells which request a range is a state of. It has no name, as that may change, and no span id, as a root may lack one.
type moment struct {
	trace   [16]byte
	service string
	start   time.Duration
	parent  [8]byte
}

func topMoment(r *profile.Range) moment { return moment{r.IDs.Trace, r.Service, r.Start, r.IDs.Parent} }

// sortOutSnapshots sees to it that each request counts once, in its latest state.
func (j *joiner) sortOutSnapshots(withReplaced bool) {
	replaced := j.markReplaced(j.parentsFirst())
	order := j.parentsFirst()
	// within has the traits of the snapshot that each range is in.
	within, copies := make([]profile.Traits, len(j.Ranges)), map[spanKey]int32{}
	for _, i := range order {
		r := &j.Ranges[i]
		if within[i] = r.Traits & (profile.Snapshot | profile.Replaced); within[i] == 0 && r.Parent != profile.None {
			within[i] = within[r.Parent]
		}
		switch original := (spanKey{trace: r.IDs.Trace}); {
		case within[i] == profile.Snapshot && payload.DecodeID(original.span[:], r.Detail.Get(spans.SnapshotOfKey)):
			copies[original] = i
		case within[i]&profile.Replaced != 0 && !withReplaced:
			j.movedTo[i] = gone
		}
	}
	j.standIn(copies, order, within)
	if !withReplaced {
		j.Note(replaced, "Snapshots that are left out, as their requests are there in a later state")
	}
}

// standIn makes each copy in a request's latest snapshot stand for its original, by whose id
// callees and links know it. A sampled request's spans leave as they end, so the original may be there too.
func (j *joiner) standIn(copies map[spanKey]int32, order []int32, within []profile.Traits) {
	// outdated has the copies whose originals went on, with those. They take over all but their ids.
	outdated := map[int32]int32{}
	for _, i := range order {
		r := &j.Ranges[i]
		if parent, ok := copies[spanKey{r.IDs.Trace, r.IDs.ParentSpan()}]; ok && r.Parent == profile.None && !r.Is(profile.Replaced) {
			r.Parent = parent
		}
		copied, ok := copies[spanKey{r.IDs.Trace, r.IDs.Span}]
		if !ok || within[i] != 0 || !r.IDs.HasOwnSpan() {
			continue
		}
		j.movedTo[i] = copied
		if c := &j.Ranges[copied]; c.Clipped && r.End > c.End {
			outdated[copied] = i
			c.End, c.Clipped, c.Traits, c.Detail = r.End, r.Clipped, r.Traits, r.Detail
		}
	}
	for i := range j.Marks {
		m := &j.Marks[i]
		if original, ok := outdated[j.resolve(m.Range)]; ok && m.Range == original {
			m.Range = j.movedTo[original]
		} else if ok && !m.Inferred {
			m.Range = gone
		}
		if copied, ok := copies[spanKey{m.Link.Trace, m.Link.Span}]; ok && m.Link.Valid() {
			m.Link.Span = j.Ranges[copied].IDs.Span
		}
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
