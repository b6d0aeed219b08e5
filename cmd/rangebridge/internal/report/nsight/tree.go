package nsight

import (
	"fmt"
	"math"
	"slices"
)

// MaxDepth is how deep ranges may be nested. Printing a tree takes stack for each level.
const MaxDepth = 100_000

// Inherit returns a value for each event, made from that of its parent. An event with no
// parent is given None for above. It takes linear time, however deep the trees are.
func (r *Report) Inherit(parent func(int32) int32, value func(i, above int32) int32) []int32 {
	const unknown = math.MinInt32
	values := slices.Repeat([]int32{unknown}, len(r.Events))
	var path []int32
	for i := range int32(len(values)) {
		up, above := i, None
		for path = path[:0]; up != None && values[up] == unknown; up = parent(up) {
			path = append(path, up)
		}
		if up != None {
			above = values[up]
		}
		for _, below := range slices.Backward(path) {
			above = value(below, above)
			values[below] = above
		}
	}
	return values
}

// CheckDepth fails if, with these parents, ranges are nested deeper than [MaxDepth].
func (r *Report) CheckDepth(parent func(int32) int32) error {
	depths := r.Inherit(parent, func(i, above int32) int32 {
		if r.Events[i].Kind != Range {
			return above
		}
		return max(above, 0) + 1
	})
	if i := slices.Index(depths, MaxDepth+1); i >= 0 {
		return fmt.Errorf("ranges are nested over %d deep, at %v; look for a push with no pop, "+
			"or a loop that starts each span from the last one's context", MaxDepth, r.Events[i].Start)
	}
	return nil
}

func (r *Report) parentOf(i int32) int32 { return r.Events[i].Parent }

func (r *Report) findAnchors() {
	r.anchors = r.Inherit(r.parentOf, func(i, above int32) int32 {
		if above == None || r.IDs(i) != nil {
			return i
		}
		return above
	})
}

// Anchor returns the nearest range with our ids at or above an event, or else the
// top of its tree.
func (r *Report) Anchor(i int32) int32 {
	if r.IDs(i) != nil {
		return i
	}
	return r.anchors[i]
}
