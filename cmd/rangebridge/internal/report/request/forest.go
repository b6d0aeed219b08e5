package request

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
)

// forest relates a report's events by span ids where they have them, and by
// thread and launch where they do not.
type forest struct {
	report *nsight.Report
	// bySpan holds the ranges that are Go spans, in order of span id.
	bySpan  []int32
	parents []int32
	// byParent holds every event that is shown, in order of parent and then of start.
	byParent []int32
	// seen remembers the answers of lastSeen.
	seen map[int32]time.Duration
}

// newForest fails if the ranges are nested too deep.
func newForest(r *nsight.Report) (*forest, error) {
	n := int32(len(r.Events))
	f := &forest{report: r, parents: make([]int32, n), byParent: make([]int32, 0, n), seen: map[int32]time.Duration{}}
	for i := range n {
		if r.IsGoSpan(i) && !r.Events[i].Untimed {
			f.bySpan = append(f.bySpan, i)
		}
	}
	slices.SortFunc(f.bySpan, func(i, j int32) int { return bytes.Compare(r.IDs(i).Span[:], r.IDs(j).Span[:]) })
	for i := range n {
		f.parents[i] = f.parentOf(i)
	}
	parent := func(i int32) int32 { return f.parents[i] }
	if err := r.CheckDepth(parent); err != nil {
		return nil, err
	}
	shownAt := r.Inherit(parent, func(i, above int32) int32 {
		if f.shownAs(i) == i {
			return i
		}
		return above
	})
	for i := range n {
		if f.parents[i] != nsight.None {
			f.parents[i] = shownAt[f.parents[i]]
		}
		if f.isShown(i) {
			f.byParent = append(f.byParent, i)
		}
	}
	slices.SortFunc(f.byParent, func(i, j int32) int {
		if f.parents[i] != f.parents[j] {
			return cmp.Compare(f.parents[i], f.parents[j])
		}
		return r.ByStart(i, j)
	})
	return f, nil
}

// shownAs returns i, unless it is a traceparent whose span is in the report. What that
// holds is shown under the span, as it is after an import.
func (f *forest) shownAs(i int32) int32 {
	if i != nsight.None && f.report.Events[i].IsTraceparent() && f.parents[i] != nsight.None {
		return f.parents[i]
	}
	return i
}

func (f *forest) isShown(i int32) bool { return !f.report.Events[i].Untimed && f.shownAs(i) == i }

func (f *forest) earlier(i, j int32) bool { return f.report.ByStart(i, j) < 0 }

// find returns the range of a Go span, or None.
func (f *forest) find(span [8]byte) int32 {
	at, found := slices.BinarySearchFunc(f.bySpan, span, func(i int32, want [8]byte) int {
		return bytes.Compare(f.report.IDs(i).Span[:], want[:])
	})
	if !found {
		return nsight.None
	}
	return f.bySpan[at]
}

func (f *forest) parentOf(i int32) int32 {
	r := f.report
	ids, onThread := r.IDs(i), r.Events[i].Parent
	if ids == nil || r.IsWindow() { // a profile has its parents already
		return onThread
	}
	parent := ids.Parent
	if ids.Borrowed {
		if onThread != nsight.None {
			if above := r.IDs(r.Anchor(onThread)); above != nil && above.Span == ids.Span {
				return onThread
			}
		}
		parent = ids.Span
	}
	// A parent must come first, or damaged ids could make a loop.
	if p := f.find(parent); p != nsight.None && r.IDs(p).Trace == ids.Trace && f.earlier(p, i) {
		return p
	}
	return nsight.None
}

func (f *forest) children(parent int32) []int32 {
	from := func(p int32) int {
		at, _ := slices.BinarySearchFunc(f.byParent, p, func(i, want int32) int { return cmp.Compare(f.parents[i], want) })
		return at
	}
	return f.byParent[from(parent):from(parent+1)]
}

// roots returns the ranges with no parent, in a slice that the caller may change.
func (f *forest) roots() []int32 {
	return slices.DeleteFunc(slices.Clone(f.children(nsight.None)), func(i int32) bool {
		return f.report.Events[i].Kind != nsight.Range
	})
}

// selfTime returns the part of a range that none of the ranges under it covers.
func (f *forest) selfTime(i int32) time.Duration {
	e := &f.report.Events[i]
	self, covered := e.Length(), e.Start
	for _, child := range f.children(i) {
		c := &f.report.Events[child]
		if from, to := max(c.Start, covered), min(c.End, e.End); c.Kind == nsight.Range && from < to {
			self, covered = self-(to-from), to
		}
	}
	return self
}

// lastSeen returns the last sign of an unrecorded range: its mark, or the end of a child.
func (f *forest) lastSeen(i int32) time.Duration {
	if e := &f.report.Events[i]; !e.Unrecorded() {
		return e.End
	}
	last, known := f.seen[i]
	if !known {
		last = f.report.SeenOpen(i)
		for _, child := range f.children(i) {
			last = max(last, f.lastSeen(child))
		}
		f.seen[i] = last
	}
	return last
}

// rangeOf returns the range to which a mark belongs, or None.
func (f *forest) rangeOf(m *nsight.Mark) int32 {
	if !m.IDs.Valid() {
		return f.shownAs(m.Holder)
	}
	// A range with no span of its own is known only by the thread that it holds.
	if m.IDs.Borrowed && m.Holder != nsight.None {
		anchor := f.report.Anchor(m.Holder)
		if ids := f.report.IDs(anchor); ids != nil && ids.Span == m.IDs.Span {
			return f.shownAs(anchor)
		}
	}
	return f.find(m.IDs.Span)
}

// links returns the ranges linked to each range, once each and in order of start.
func (f *forest) links() map[int32][]int32 {
	linked := map[int32][]int32{}
	for _, link := range f.report.Links {
		if a, b := f.find(link.A), f.find(link.B); a != nsight.None && b != nsight.None && a != b {
			linked[a], linked[b] = append(linked[a], b), append(linked[b], a)
		}
	}
	for i, others := range linked {
		slices.SortFunc(others, f.report.ByStart)
		linked[i] = slices.Compact(others)
	}
	return linked
}
