package compare

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// Device work that no range launched belongs to no request. It is compared in two ways:
// each kernel by the launch, which finds a slower one, and all of it by the request,
// which finds more of them.

const (
	// outsideName is the name of the row for all such work.
	outsideName = "(outside any range)"
	// perLaunch is the Per of a kernel's row.
	perLaunch = "launch"
)

// workOutside returns the device work that no range launched, in order of start.
func workOutside(p *profile.Profile) (work []profile.DeviceWork) {
	for _, w := range p.Device {
		if w.Launch == profile.None {
			work = append(work, w)
		}
	}
	slices.SortStableFunc(work, func(a, b profile.DeviceWork) int { return cmp.Compare(a.Start, b.Start) })
	return work
}

// addOutside counts each piece of work in the last unit to begin before it. Work before the
// first unit or after the last, such as a warm-up, does not grow with their number, and is left out.
func (r *run) addOutside(work []profile.DeviceWork) {
	var end time.Duration
	for _, u := range r.units {
		end = max(end, u.start+u.length)
	}
	for _, w := range work {
		u := sort.Search(len(r.units), func(u int) bool { return r.units[u].start > w.Start }) - 1
		if u >= 0 && w.Start <= end {
			r.add(key{outsideName, gpuTime}, int32(u), w.End-w.Start, false)
		}
	}
}

// newLaunches returns a run whose units are the pieces of work, of a kind for each name.
func newLaunches(p *profile.Profile, work []profile.DeviceWork) *run {
	r := &run{Profile: p, counts: map[string]int{}, lengths: map[string]time.Duration{}, series: map[key]*series{}}
	for i, w := range work {
		r.units = append(r.units, unit{kind: w.Name, start: w.Start, length: w.End - w.Start})
		r.counts[w.Name]++
		r.add(key{w.Name, gpuTime}, int32(i), w.End-w.Start, false)
	}
	// A change is minor or not by its share of all the device's time.
	var total time.Duration
	for _, w := range p.Device {
		total += w.End - w.Start
	}
	for name := range r.counts {
		r.lengths[name] = total
	}
	return r
}
