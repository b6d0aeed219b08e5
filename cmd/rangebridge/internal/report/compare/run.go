package compare

import (
	"slices"
	"sort"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// stepKind is the kind of every unit, when the units are a Stepper's steps.
const stepKind = "step"

// measure says which time of a name's ranges a row compares.
type measure string

const (
	selfTime measure = "self"
	// gpuTime is that of the work which the ranges launched themselves.
	gpuTime measure = "gpu"
	// wholeTime is the length of a unit.
	wholeTime measure = "whole"
)

type key struct {
	name    string
	measure measure
}

// unit is one request or step.
type unit struct {
	kind          string
	start, length time.Duration
	// overdue says that the window cut it, long after it should have ended.
	overdue bool
}

// series is a time in each unit that has any of it.
type series struct {
	times []time.Duration
	// starts and ends are those of each time's unit.
	starts, ends []time.Duration
	// overdue is the part of the times that is in overdue ranges.
	overdue time.Duration
	calls   int
	// kinds are those of its units.
	kinds map[string]bool
	// lastUnit is the unit that the last time belongs to.
	lastUnit int32
}

// run is a profile, cut into units.
type run struct {
	*profile.Profile
	longest longestCalls
	units   []unit
	// unitOf gives each range's unit, or None for one that is left out.
	unitOf []int32
	// counts and lengths have the number of units of each kind, and their total length.
	lengths map[string]time.Duration
	counts  map[string]int
	series  map[key]*series
}

// newRun takes for units the steps if bySteps is set, else the outermost ranges named
// per, or else the requests.
func newRun(p *profile.Profile, longest longestCalls, bySteps bool, per string) *run {
	r := &run{
		Profile: p, longest: longest, unitOf: slices.Repeat([]int32{profile.None}, len(p.Ranges)),
		counts: map[string]int{}, lengths: map[string]time.Duration{}, series: map[key]*series{},
	}
	switch {
	case bySteps:
		r.cutIntoSteps()
	case per != "":
		r.cutAt(func(i int) bool {
			return longest.canCount(&p.Ranges[i]) && (p.Ranges[i].Guard == per || p.Ranges[i].Name == per)
		})
	default:
		r.cutAt(requestRoots(p, longest))
	}
	r.addUp()
	return r
}

// cutIntoSteps gives each range the step in which it began. Steps after the last range
// are left out, since a full window goes on counting steps but keeps no more ranges.
func (r *run) cutIntoSteps() {
	for _, s := range r.Steps {
		if len(r.Ranges) > 0 && s.Start <= r.Ranges[len(r.Ranges)-1].Start {
			r.units = append(r.units, unit{kind: stepKind, start: s.Start, length: s.End - s.Start})
		}
	}
	for i := range r.Ranges {
		if rng := &r.Ranges[i]; r.longest.canCount(rng) {
			r.unitOf[i] = int32(sort.Search(len(r.units), func(s int) bool { return r.Steps[s].Start > rng.Start })) - 1
		}
	}
}

// cutAt makes a unit of each outermost range that begins one, with all that is under it.
func (r *run) cutAt(beginsUnit func(rng int) bool) {
	for i := range r.Ranges {
		switch rng := &r.Ranges[i]; {
		case rng.Parent != profile.None && r.unitOf[rng.Parent] != profile.None:
			r.unitOf[i] = r.unitOf[rng.Parent]
		case beginsUnit(i):
			r.unitOf[i], r.units = int32(len(r.units)), append(r.units, unit{rng.Guard, rng.Start, rng.Length(), r.longest.isOverdue(rng)})
		}
	}
}

// requestRoots accepts the outermost ranges that are whole or overdue requests. It looks inside any
// other range that the window cut, and inside one that wraps the whole loop. It refuses the
// pieces of a cut request, which are known by mostly being found inside others.
func requestRoots(p *profile.Profile, longest longestCalls) func(rng int) bool {
	wrappers := findWrappers(p)
	// inside says that a range is under one that could be a request.
	inside, outerLead := make([]bool, len(p.Ranges)), map[string]int{}
	isWhole := func(i int32) bool { return longest.canCount(&p.Ranges[i]) && !wrappers[i] }
	for i := range p.Ranges {
		rng := &p.Ranges[i]
		inside[i] = rng.Parent != profile.None && (inside[rng.Parent] || isWhole(rng.Parent))
		switch {
		case !inside[i]:
			outerLead[rng.Guard]++
		case rng.Guard != p.Ranges[rng.Parent].Guard:
			outerLead[rng.Guard]--
		}
	}
	return func(i int) bool { return !inside[i] && isWhole(int32(i)) && outerLead[p.Ranges[i].Guard] >= 0 }
}

// findWrappers returns the ranges that ran once, under nothing but others of the sort, and
// spent most of the profile's time on a loop or on another such range.
func findWrappers(p *profile.Profile) map[int32]bool {
	calls := map[string]int{}
	first, last := p.Length, time.Duration(0)
	for i := range p.Ranges {
		calls[p.Ranges[i].Guard]++
		first, last = min(first, p.Ranges[i].Start), max(last, p.Ranges[i].End)
	}
	candidates, wrappers := map[int32]bool{profile.None: true}, map[int32]bool{}
	for i := range p.Ranges {
		rng := &p.Ranges[i]
		if !candidates[rng.Parent] {
			continue
		}
		if calls[rng.Guard] == 1 && rng.Length() > (last-first)/2 {
			candidates[int32(i)] = true
		}
		if calls[rng.Guard] >= minUnits {
			for above := rng.Parent; above != profile.None && !wrappers[above]; above = p.Ranges[above].Parent {
				wrappers[above] = true
			}
		}
	}
	return wrappers
}

func (r *run) addUp() {
	for i, u := range r.units {
		r.counts[u.kind]++
		r.lengths[u.kind] += u.length
		r.add(key{u.kind, wholeTime}, int32(i), u.length, u.overdue)
	}
	launched := map[int32]time.Duration{}
	for _, work := range r.Device {
		launched[work.Launch] += work.End - work.Start
	}
	self := r.SelfTimes()
	for _, i := range r.rangesByUnit() {
		rng, u := &r.Ranges[i], r.unitOf[i]
		r.add(key{rng.Guard, selfTime}, u, self[i], rng.Clipped && r.units[u].overdue || r.longest.isOverdue(rng))
		if gpu, ok := launched[i]; ok {
			r.add(key{rng.Guard, gpuTime}, u, gpu, false)
		}
	}
}

// rangesByUnit returns the ranges that are in a unit, in order of unit.
func (r *run) rangesByUnit() []int32 {
	order := make([]int32, 0, len(r.Ranges))
	for i, u := range r.unitOf {
		if u != profile.None {
			order = append(order, int32(i))
		}
	}
	slices.SortFunc(order, func(i, j int32) int { return int(r.unitOf[i] - r.unitOf[j]) })
	return order
}

// add must be called in order of unit.
func (r *run) add(k key, u int32, d time.Duration, overdue bool) {
	s := r.series[k]
	if s == nil {
		s = &series{kinds: map[string]bool{}, lastUnit: profile.None}
		r.series[k] = s
	}
	if s.lastUnit != u {
		s.times, s.lastUnit = append(s.times, 0), u
		s.starts, s.ends = append(s.starts, r.units[u].start), append(s.ends, r.units[u].start+r.units[u].length)
		s.kinds[r.units[u].kind] = true
	}
	s.times[len(s.times)-1] += d
	s.calls++
	if overdue {
		s.overdue += d
	}
}
