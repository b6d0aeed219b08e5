package relate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// judgeInput is a request as the judge sees it. Its memory is reused for the next.
type judgeInput struct {
	keep.Request
	of *request
	// until is when the ranges that are open or unfinished are taken to end.
	until time.Duration
	flat  tree.Flat
	// For each range in flat, indexes holds its index in the tree, and parents the row of its parent there.
	indexes, parents []int32
}

// Flatten implements [keep.Ranges]. Every copy for one verdict is the same.
func (h *judgeInput) Flatten(time.Duration) *tree.Flat {
	if len(h.indexes) > 0 {
		return &h.flat
	}
	shift, anyStarted := -h.of.root().Start, false
	h.of.tree.AppendTo(&h.flat, 0, h.until, shift, func(ref tree.Ref, n *tree.Node[entry]) bool {
		row := &h.flat.Ranges[len(h.indexes)]
		row.Name, h.indexes, h.parents = n.Value.name, append(h.indexes, ref.Index), append(h.parents, row.Parent)
		if n.Value.unfinished {
			row.Open, row.End = true, max(row.Start, h.until+shift)
		}
		anyStarted = anyStarted || n.Value.started
		return true
	})
	if anyStarted {
		h.placeStarted()
	}
	return &h.flat
}

// placeStarted tells the judge what a start/end range is: work beside its thread. The range that
// began it need not be the one that waits for it, so it goes under the nearest that it does not outlive.
func (h *judgeInput) placeStarted() {
	rows, pushed := h.flat.Ranges, map[int32][]*tree.Range{}
	isStarted := func(i int) bool { return i > 0 && h.of.tree.At(h.indexes[i]).Value.started }
	for i := 1; i < len(rows); i++ {
		if !isStarted(i) {
			pushed[rows[i].Parent] = append(pushed[rows[i].Parent], &rows[i])
		}
	}
	for _, siblings := range pushed {
		slices.SortFunc(siblings, func(a, b *tree.Range) int { return cmp.Compare(a.Start, b.Start) })
	}
	for i := range rows {
		if !isStarted(i) {
			continue
		}
		row := &rows[i]
		for row.Parent != 0 && !rows[row.Parent].Open && (row.Open || row.End-rows[row.Parent].End > (row.End-row.Start)/20) {
			row.Parent, row.Spawned = rows[row.Parent].Parent, true
		}
		// One that ends while its thread is in a later range ran beside that. Otherwise it may only be around it.
		siblings := pushed[row.Parent]
		next, _ := slices.BinarySearchFunc(siblings, row.End, func(s *tree.Range, end time.Duration) int { return cmp.Compare(s.Start, end) })
		if next > 0 && siblings[next-1].Start >= row.Start {
			after := row.End - siblings[next-1].End
			row.Spawned = row.Spawned || after < 0
			// A thread ends a range once it has waited for it.
			row.Awaited = row.Awaited || row.Spawned && !row.Open && after >= 0 && after <= (row.End-row.Start)/20
		}
	}
}

// askJudgeAtEnd has a judge rule on a request whose root has ended, or was cut off.
func (rs *requests) askJudgeAtEnd(q *request, judge *keep.Judge) keep.Verdict {
	if q.root().Value.unclosed {
		return rs.askJudge(q, q.latest, judge.CutOff)
	}
	return rs.askJudge(q, q.root().End, judge.Decide)
}

// askJudge has one of a judge's methods rule on a request that ran until then.
func (rs *requests) askJudge(q *request, until time.Duration, rule func(time.Duration, *keep.Request) keep.Verdict) keep.Verdict {
	h, root := &rs.judgeInput, q.root()
	h.Request = keep.Request{
		Name: root.Value.name, FirstName: root.Value.name, Length: until - root.Start,
		Trace: q.trace.id, Caller: q.allowance(), Watch: q.watch, Ranges: h,
	}
	h.of, h.until, h.indexes, h.parents, h.flat = q, until, h.indexes[:0], h.parents[:0], tree.Flat{Ranges: h.flat.Ranges[:0]}
	rs.now = max(rs.now, until)
	v := rule(rs.now, &h.Request)
	q.watch = h.Watch
	return v
}
