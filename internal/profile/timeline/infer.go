package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// inferParents relates ranges and marks in a timeline that does not say how. A slice
// is only ever drawn inside its parent. One that did not fit there goes under the
// span that its ids name, and with no ids it has no parent.
func (c *collector) inferParents(p *profile.Profile) {
	sort.Stable(byStart{p.Ranges, c.lanes})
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
	latest := map[int32]int32{}
	around := func(at position) int32 {
		i, used := latest[at.lane]
		if !used {
			return profile.None
		}
		for i != profile.None && p.Ranges[i].End < at.at {
			i = p.Ranges[i].Parent
		}
		return i
	}
	marks := make([]int, len(p.Marks))
	for i := range marks {
		marks[i] = i
	}
	slices.SortFunc(marks, func(i, j int) int { return cmp.Compare(p.Marks[i].At, p.Marks[j].At) })
	for next := 0; next < len(p.Ranges) || len(marks) > 0; {
		if len(marks) > 0 && (next == len(p.Ranges) || p.Marks[marks[0]].At < p.Ranges[next].Start) {
			m := &p.Marks[marks[0]]
			m.Range, marks = around(position{c.markLanes[marks[0]], m.At}), marks[1:]
			continue
		}
		p.Ranges[next].Parent = around(position{c.lanes[next], p.Ranges[next].Start})
		latest[c.lanes[next]] = int32(next)
		next++
	}
}

// byStart sorts ranges together with their lanes.
type byStart struct {
	ranges []profile.Range
	lanes  []int32
}

func (s byStart) Len() int           { return len(s.ranges) }
func (s byStart) Less(i, j int) bool { return s.ranges[i].Start < s.ranges[j].Start }

func (s byStart) Swap(i, j int) {
	s.ranges[i], s.ranges[j] = s.ranges[j], s.ranges[i]
	s.lanes[i], s.lanes[j] = s.lanes[j], s.lanes[i]
}
