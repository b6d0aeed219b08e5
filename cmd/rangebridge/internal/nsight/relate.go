package nsight

import (
	"cmp"
	"slices"
)

// maxDepth keeps walks up the tree short. Deeper events are taken as siblings.
const maxDepth = 512

// indexes returns the index of every event from one kind to another, both included.
func (r *Report) indexes(from, to Kind) []int32 {
	all := make([]int32, r.first[to+1]-r.first[from])
	for i := range all {
		all[i] = r.first[from] + int32(i)
	}
	return all
}

func (r *Report) byThreadAndStart(i, j int32) int {
	if r.Events[i].thread != r.Events[j].thread {
		return cmp.Compare(r.threadOf(i), r.threadOf(j))
	}
	return r.ByStart(i, j)
}

// nest gives each range and call its parent on its thread.
func (r *Report) nest() {
	order := r.indexes(Range, Call)
	slices.SortFunc(order, r.byThreadAndStart)
	var open []int32
	for _, i := range order {
		e := &r.Events[i]
		if e.Untimed || e.is(ours) && e.is(loose) {
			continue
		}
		for len(open) > 0 && !r.isOpenAtStartOf(open[len(open)-1], e) {
			open = open[:len(open)-1]
		}
		open = r.nestIn(open, i)
	}
}

func (r *Report) isOpenAtStartOf(holder int32, e *Event) bool {
	h := &r.Events[holder]
	return h.thread == e.thread && (h.End > e.Start || h.End >= e.End)
}

// nestIn gives an event its parent, and returns the ranges that hold the thread once it
// has begun. open has those that held it before, from the outermost to the innermost.
func (r *Report) nestIn(open []int32, i int32) []int32 {
	e := &r.Events[i]
	// The first depth ranges hold the event throughout, and it outlasts the rest.
	depth := len(open)
	for depth > 0 && r.Events[open[depth-1]].End < e.End {
		depth--
	}
	hasIDs := func(holder int32) bool { return r.IDs(holder) != nil }
	switch {
	case e.is(loose):
		if slices.ContainsFunc(open, hasIDs) {
			e.Parent = open[len(open)-1]
		}
		return open
	case !hasIDs(i) && slices.ContainsFunc(open[depth:], hasIDs):
		// It belongs to the request that began it. The thread goes on to serve others.
		e.Parent = open[len(open)-1]
		e.traits |= loose
		return open
	case depth > 0:
		e.Parent = open[depth-1]
	}
	if e.Kind != Range || depth >= maxDepth {
		return open
	}
	if e.is(pushed) || hasIDs(i) {
		return append(open[:depth], i)
	}
	// The pushed ranges that a start/end range outlasts hold the thread until they are popped.
	stillPushed := slices.DeleteFunc(open[depth:], func(holder int32) bool { return !r.Events[holder].is(pushed) })
	return slices.Insert(open[:depth+len(stillPushed)], depth, i)
}

// correlate gives device work its launching call. Correlation ids repeat from one
// process to the next, and overlap in time says nothing: work often runs late.
func (r *Report) correlate() {
	key := func(i int32) uint64 { return uint64(r.threadOf(i).process())<<8 ^ uint64(uint32(r.Events[i].ref)) }
	calls := r.indexes(Call, Call)
	slices.SortFunc(calls, func(i, j int32) int { return cmp.Or(cmp.Compare(key(i), key(j)), cmp.Compare(i, j)) })
	for i := r.first[Kernel]; i < r.first[kinds]; i++ {
		at, found := slices.BinarySearchFunc(calls, key(i), func(call int32, want uint64) int { return cmp.Compare(key(call), want) })
		if found && r.Events[i].ref != None {
			r.Events[i].Parent = calls[at]
		}
	}
}
