package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// rounding is how far a slice may stick out of its parent, where times are whole microseconds.
const rounding = time.Microsecond

// nest puts the ranges in order, and relates them and the marks, in a timeline that does not say
// how. A slice goes under the one that it is drawn in, or else under the span that its ids name.
func (c *collector) nest() {
	p := &c.p
	sort.Sort(byStart{p.Ranges, c.laneOf, numbers(len(p.Ranges))})
	c.nestOnLanes(p)
	owners := map[[8]byte]int32{}
	for i := range p.Ranges {
		if r := &p.Ranges[i]; r.Parent == profile.None && r.IDs.ParentSpan() != [8]byte{} {
			owners[r.IDs.ParentSpan()] = profile.None
		}
	}
	// In order of start, so that a parent is always an earlier range.
	for i := range p.Ranges {
		r := &p.Ranges[i]
		owner, wanted := owners[r.IDs.ParentSpan()]
		if wanted && owner != profile.None && r.Parent == profile.None && p.Ranges[owner].IDs.Trace == r.IDs.Trace {
			r.Parent = owner
		}
		if _, wanted := owners[r.IDs.Span]; wanted && !r.IDs.Borrowed {
			owners[r.IDs.Span] = int32(i)
		}
	}
}

// nestOnLanes gives each range and mark the innermost slice that it is drawn in.
func (c *collector) nestOnLanes(p *profile.Profile) {
	innermost := slices.Repeat([]int32{profile.None}, len(c.rows))
	around := func(lane int32, start, end time.Duration) int32 {
		i := innermost[lane]
		for i != profile.None && !holds(&p.Ranges[i], start, end) {
			i = p.Ranges[i].Parent
		}
		innermost[lane] = i
		return i
	}
	marks := numbers(len(p.Marks))
	slices.SortFunc(marks, func(i, j int32) int { return cmp.Compare(p.Marks[i].At, p.Marks[j].At) })
	for next := 0; next < len(p.Ranges) || len(marks) > 0; {
		if len(marks) > 0 && (next == len(p.Ranges) || p.Marks[marks[0]].At < p.Ranges[next].Start) {
			m := &p.Marks[marks[0]]
			m.Range, marks = around(c.markLanes[marks[0]], m.At, m.At), marks[1:]
			continue
		}
		r := &p.Ranges[next]
		r.Parent = around(c.laneOf[next], r.Start, r.End)
		innermost[c.laneOf[next]] = int32(next)
		next++
	}
}

// holds reports whether a slice that began no earlier than outer lies inside it.
func holds(outer *profile.Range, start, end time.Duration) bool {
	return end-outer.End <= min(rounding, outer.End-start)
}

func numbers(n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// byStart sorts ranges together with their lanes: the longer of two first, and then by place in the file.
type byStart struct {
	ranges        []profile.Range
	lanes, places []int32
}

func (s byStart) Len() int { return len(s.ranges) }

func (s byStart) Less(i, j int) bool {
	a, b := &s.ranges[i], &s.ranges[j]
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(s.places[i], s.places[j])) < 0
}

func (s byStart) Swap(i, j int) {
	s.ranges[i], s.ranges[j] = s.ranges[j], s.ranges[i]
	s.lanes[i], s.lanes[j] = s.lanes[j], s.lanes[i]
	s.places[i], s.places[j] = s.places[j], s.places[i]
}
