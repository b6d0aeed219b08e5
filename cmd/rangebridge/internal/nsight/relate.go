package nsight

import (
	"cmp"
	"slices"
	"time"
)

// maxDepth keeps walks up the tree short. Deeper events are taken as siblings.
const maxDepth = 512

func (r *Report) indexes(from, to Kind) []int32 {
	all := make([]int32, r.first[to+1]-r.first[from])
	for i := range all {
		all[i] = r.first[from] + int32(i)
	}
	return all
}

func (r *Report) closeOpenRanges() {
	var last time.Duration
	for i := range r.Events {
		last = max(last, r.Events[i].Start, r.Events[i].End)
	}
	for i := range r.Events {
		if e := &r.Events[i]; e.Unclosed {
			e.End = last
		}
	}
}

// nest gives each range and call its parent on its thread.
func (r *Report) nest() {
	order := r.indexes(Range, Call)
	slices.SortFunc(order, func(i, j int32) int {
		if a, b := r.Events[i].thread, r.Events[j].thread; a != b {
			return cmp.Compare(a, b)
		}
		return r.ByStart(i, j)
	})
	var open []int32
	for _, i := range order {
		e := &r.Events[i]
		if e.loose {
			continue
		}
		for len(open) > 0 {
			top := open[len(open)-1]
			if t := &r.Events[top]; t.thread == e.thread && t.End >= e.End {
				e.Parent = top
				break
			}
			open = open[:len(open)-1]
		}
		if e.Kind == Range && len(open) < maxDepth {
			open = append(open, i)
		}
	}
}

// correlate gives device work its launching call. Correlation ids repeat from one
// process to the next, and overlap in time says nothing: work often runs late.
func (r *Report) correlate() {
	key := func(i int32) uint64 {
		e := &r.Events[i]
		return uint64(r.threads[e.thread])>>24<<32 ^ uint64(uint32(e.ref))
	}
	calls := r.indexes(Call, Call)
	slices.SortFunc(calls, func(i, j int32) int { return cmp.Or(cmp.Compare(key(i), key(j)), cmp.Compare(i, j)) })
	for i := r.first[Kernel]; i < r.first[kinds]; i++ {
		at, found := slices.BinarySearchFunc(calls, key(i), func(call int32, want uint64) int { return cmp.Compare(key(call), want) })
		if found && r.Events[i].ref != None {
			r.Events[i].Parent = calls[at]
		}
	}
}
