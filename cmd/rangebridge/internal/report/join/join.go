// Package join makes one profile of what several files, or several processes, say of the same
// traces. It finds each span's parent by its ids.
package join

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// spanKey identifies a span.
type spanKey struct {
	trace [16]byte
	span  [8]byte
}

// gone is where a range that is left out, with all that belongs to it, has moved to.
const gone int32 = -2

type joiner struct {
	*profile.Profile
	// movedTo has each range's own index, or that of the range which it repeats, or gone.
	movedTo []int32
}

// Profiles joins profiles, and uses them up. Their ranges may be in any order. A snapshot that a
// later state of its request has replaced is left out, unless withReplaced is set.
func Profiles(profiles []*profile.Profile, withReplaced bool) *profile.Profile {
	j := joiner{Profile: concatenate(profiles)}
	j.findParents()
	j.Note(j.total(spans.SkippedKey), "Requests that the recorder skipped to keep to its rate, and which may be missing here")
	if slices.ContainsFunc(j.Ranges, func(r profile.Range) bool { return r.Is(profile.Snapshot) }) {
		j.sortOutSnapshots(withReplaced)
	}
	j.Note(j.total(spans.DroppedRangesKey)+j.total(spans.DroppedMemoryKey), "Ranges that the recorder dropped from large requests")
	order := j.parentsFirst()
	j.correctSkew(order)
	j.reorder(order)
	j.rebase()
	return j.Profile
}

// total adds up one of the recorder's counts, over the ranges that still stand for themselves.
func (j *joiner) total(key string) (sum int64) {
	for i := range int32(len(j.Ranges)) {
		if r := &j.Ranges[i]; r.Is(profile.Kept) && !r.Is(profile.Replaced) && j.movedTo[i] == i {
			count, _ := strconv.ParseUint(r.Detail.Get(key), 10, 32) // 0 if it is not there
			sum += int64(count)
		}
	}
	return sum
}

// concatenate gives times that count from 1970. A profile with no date begins with the first that has one.
func concatenate(profiles []*profile.Profile) *profile.Profile {
	all, first := &profile.Profile{}, time.Duration(math.MaxInt64)
	for _, p := range profiles {
		for i := 0; i < len(p.Ranges) && !p.Began.IsZero(); i++ {
			all.Began, first = time.Unix(0, 0), min(first, time.Duration(p.Began.UnixNano())+p.Ranges[i].Start)
		}
	}
	var undated int64
	for _, p := range profiles {
		var began time.Duration
		switch {
		case all.Began.IsZero() || len(p.Ranges) == 0:
		case p.Began.IsZero():
			began, undated = first, undated+1
		default:
			began = time.Duration(p.Began.UnixNano())
		}
		shift(p, began, int32(len(all.Ranges)))
		all.Ranges, all.Marks, all.Device = take(all.Ranges, &p.Ranges), take(all.Marks, &p.Marks), take(all.Device, &p.Device)
		all.Notes, all.NamesOnly = append(all.Notes, p.Notes...), all.NamesOnly || p.NamesOnly
	}
	all.Note(undated, "Files with no time of day, which are shown from the start of the others")
	return all
}

// take moves more to the end of list.
func take[T any](list []T, more *[]T) []T {
	if len(list) == 0 {
		list = *more
	} else {
		list = append(list, *more...)
	}
	*more = nil
	return list
}

// shift adds to every time in a profile, and to every index of a range.
func shift(p *profile.Profile, by time.Duration, places int32) {
	move := func(i *int32) {
		if *i != profile.None {
			*i += places
		}
	}
	for i := range p.Ranges {
		r := &p.Ranges[i]
		r.Start, r.End = r.Start+by, r.End+by
		move(&r.Parent)
	}
	for i := range p.Marks {
		p.Marks[i].At += by
		move(&p.Marks[i].Range)
	}
	for i := range p.Device {
		w := &p.Device[i]
		w.Start, w.End = w.Start+by, w.End+by
		move(&w.Launch)
	}
}

// findParents also finds the spans that were sent or given twice.
func (j *joiner) findParents() {
	owners := make(map[spanKey]int32, len(j.Ranges))
	j.movedTo = make([]int32, len(j.Ranges))
	var repeats int64
	for i := range int32(len(j.Ranges)) {
		r := &j.Ranges[i]
		key := spanKey{r.IDs.Trace, r.IDs.Span}
		j.movedTo[i] = i
		switch first, seen := owners[key]; {
		case !r.IDs.HasOwnSpan():
		case !seen:
			owners[key] = i
		case r.Is(profile.Server) && j.Ranges[first].Is(profile.Client): // Zipkin gives both ends of a call one id
			r.Parent, owners[key] = first, i
		case r.Is(profile.Client) && j.Ranges[first].Is(profile.Server):
			j.Ranges[first].Parent = i
		case r.Name == j.Ranges[first].Name:
			j.movedTo[i] = first
			repeats++
		}
	}
	find := func(known int32, key spanKey) int32 {
		if owner, ok := owners[key]; ok && known == profile.None {
			return owner
		}
		return known
	}
	for i := range j.Ranges {
		r := &j.Ranges[i]
		r.Parent = find(r.Parent, spanKey{r.IDs.Trace, r.IDs.ParentSpan()})
	}
	j.findMarks(find)
	j.Note(repeats, "Spans that are there twice, and count once")
}

// findMarks gives each inferred mark its range, and drops its repeats.
func (j *joiner) findMarks(find func(known int32, key spanKey) int32) {
	type sighting struct {
		rng        int32
		at, length time.Duration
	}
	seen := map[sighting]bool{}
	for i := range j.Marks {
		if m := &j.Marks[i]; m.Inferred {
			m.Range = find(m.Range, spanKey{m.IDs.Trace, m.IDs.Span})
			s := sighting{m.Range, m.At, m.Length}
			if seen[s] {
				m.Range = gone
			}
			seen[s] = true
		}
	}
}

// parentsFirst returns the ranges that remain, each after its parent. It cuts any loop of parents.
func (j *joiner) parentsFirst() []int32 {
	const unseen, onPath, listed = 0, 1, 2
	states, order := make([]uint8, len(j.Ranges)), make([]int32, 0, len(j.Ranges))
	var path []int32
	for i := range int32(len(j.Ranges)) {
		path = path[:0]
		for up := i; up != profile.None && j.movedTo[up] == up && states[up] == unseen; up = j.Ranges[up].Parent {
			states[up], path = onPath, append(path, up)
			r := &j.Ranges[up]
			if r.Parent = j.resolve(r.Parent); r.Parent == gone || r.Parent != profile.None && states[r.Parent] == onPath {
				r.Parent = profile.None
			}
		}
		for _, below := range slices.Backward(path) {
			states[below], order = listed, append(order, below)
		}
	}
	return order
}

// resolve returns the range that stands for one, which may be None or gone.
func (j *joiner) resolve(i int32) int32 {
	for i >= 0 && j.movedTo[i] != i {
		i = j.movedTo[i]
	}
	return i
}

// correctSkew moves each part of a trace that, by its own clock, ran when it cannot have: before
// its parent in another service began, or after a call to it had succeeded.
func (j *joiner) correctSkew(order []int32) {
	moves := make([]time.Duration, len(j.Ranges))
	var moved int64
	for _, i := range order {
		r := &j.Ranges[i]
		if r.Parent == profile.None {
			continue
		}
		parent, by := &j.Ranges[r.Parent], moves[r.Parent]
		answered := r.Is(profile.Server) && parent.Is(profile.Client) && !parent.Is(profile.Failed) && !parent.Clipped
		if r.Service != parent.Service {
			by = 0
			if r.Start < parent.Start-resolution || answered && r.Start > parent.End {
				by = parent.Start + max(0, parent.Length()-r.Length())/2 - r.Start
				moved++
			}
		}
		moves[i], r.Start, r.End = by, r.Start+by, r.End+by
	}
	for i := range j.Marks {
		if m := &j.Marks[i]; m.Range >= 0 {
			m.At += moves[m.Range]
		}
	}
	j.Note(moved, "Spans that were moved into their parents, as the services' clocks differ")
}

// resolution is that of Jaeger's times.
const resolution = time.Microsecond

// reorder leaves only the ranges in order, and sorts them by start. A parent stays before its children.
func (j *joiner) reorder(order []int32) {
	starts := make([]time.Duration, len(j.Ranges))
	places := slices.Repeat([]int32{gone}, len(j.Ranges))
	for place, i := range order {
		starts[i], places[i] = j.Ranges[i].Start, int32(place)
		if parent := j.Ranges[i].Parent; parent != profile.None {
			starts[i] = max(starts[i], starts[parent])
		}
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(starts[a], starts[b]), cmp.Compare(places[a], places[b]))
	})
	placeOf := func(i int32) int32 {
		if i < 0 {
			return i
		}
		return places[i]
	}
	ranges := make([]profile.Range, len(order))
	for place, i := range order {
		ranges[place], places[i] = j.Ranges[i], int32(place)
		ranges[place].Parent = placeOf(j.Ranges[i].Parent)
	}
	j.Ranges = ranges
	for i := range j.Marks {
		j.Marks[i].Range = placeOf(j.Marks[i].Range)
	}
	j.Marks = slices.DeleteFunc(j.Marks, func(m profile.Mark) bool { return m.Range == gone })
	slices.SortStableFunc(j.Marks, func(a, b profile.Mark) int { return cmp.Compare(a.At, b.At) })
	for i := range j.Device {
		j.Device[i].Launch = max(profile.None, placeOf(j.resolve(j.Device[i].Launch)))
	}
}

// rebase makes times count from the first range.
func (j *joiner) rebase() {
	if len(j.Ranges) == 0 {
		return
	}
	first, last := j.Ranges[0].Start, j.Ranges[0].End
	for i := range j.Ranges {
		first, last = min(first, j.Ranges[i].Start), max(last, j.Ranges[i].End)
	}
	shift(j.Profile, -first, 0)
	if j.Length = last - first; !j.Began.IsZero() {
		j.Began = j.Began.Add(first)
	}
}
