package nsight

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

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
	var open openRanges
	for n, i := range order {
		e := &r.Events[i]
		if n == 0 || e.thread != r.Events[order[n-1]].thread {
			open = openRanges{Report: r}
		}
		if !e.Untimed && (!e.is(ours) || !e.is(loose)) {
			// A range that ends as the event begins holds it only if the event has no length.
			open.closeBefore(min(e.Start+1, e.End))
			open.begin(i)
		}
	}
}

// openRanges has the ranges that hold one thread. In each stack, no range outlasts the one before it.
type openRanges struct {
	*Report
	// started has the native start/end ranges, and pushed all the others.
	pushed, started []int32
	// withIDs has those of pushed that have ids.
	withIDs []int32
}

// lasting returns the part of a stack that lasts until a time.
func (o *openRanges) lasting(stack []int32, until time.Duration) []int32 {
	return stack[:sort.Search(len(stack), func(n int) bool { return o.Events[stack[n]].End < until })]
}

// closeBefore drops the ranges that end before a time.
func (o *openRanges) closeBefore(t time.Duration) {
	o.pushed, o.started, o.withIDs = o.lasting(o.pushed, t), o.lasting(o.started, t), o.lasting(o.withIDs, t)
}

// innermost returns, of the ranges that last until a time, the one that ends first, or None.
// Of two that end together it is the later to begin.
func (o *openRanges) innermost(until time.Duration) int32 {
	a, b := top(o.lasting(o.pushed, until)), top(o.lasting(o.started, until))
	if a == None || b != None && cmp.Or(cmp.Compare(o.Events[b].End, o.Events[a].End), o.ByStart(a, b)) < 0 {
		return b
	}
	return a
}

func top(stack []int32) int32 {
	if len(stack) == 0 {
		return None
	}
	return stack[len(stack)-1]
}

// begin gives an event its parent, and lets it hold the thread if it is a range that does.
func (o *openRanges) begin(i int32) {
	e, hasIDs, request := &o.Events[i], o.IDs(i) != nil, top(o.withIDs)
	if !hasIDs && request != None && o.Events[request].End < e.End {
		// It belongs to the request that began it. The thread goes on to serve others.
		e.traits |= loose
	}
	if e.is(loose) {
		if request != None {
			e.Parent = o.innermost(e.Start)
		}
		return
	}
	e.Parent = o.innermost(e.End)
	switch {
	case e.Kind != Range:
	case e.is(pushed) || hasIDs:
		o.closeBefore(e.End)
		o.pushed = append(o.pushed, i)
		if hasIDs {
			o.withIDs = append(o.withIDs, i)
		}
	default:
		// The pushed ranges that it outlasts hold the thread until they are popped.
		o.started = append(o.lasting(o.started, e.End), i)
	}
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
