package tree

import (
	"container/heap"
	"math"
	"slices"
	"strings"
	"time"
)

// maxTallies caps the names for which dropped ranges are added up.
const maxTallies = 64

// removals is what a tree needs once it has lost a node.
type removals struct {
	free []int32
	// shortest holds every ended leaf, and some that have gained a child since. The latest
	// waits in fresh: it is usually the next to go, and then needs no place in the heap.
	shortest byWorth
	fresh    candidate
	tallies  []Tally
}

// Tally adds up the dropped ranges of one name, so that their sheer number can still be blamed.
type Tally struct {
	Name  string
	Calls int
	Self  time.Duration
}

type candidate struct {
	worth time.Duration
	// ref is zero for no candidate.
	ref Ref
}

func (t *Tree[V]) beginRemovals() {
	if t.removals == nil {
		t.removals = &removals{}
		for i := range t.All {
			t.offer(i)
		}
	}
}

// offer makes a node a candidate for dropping, if it is an ended leaf.
func (t *Tree[V]) offer(i int32) {
	n, r := t.At(i), t.removals
	if i == Root || !n.ended || n.children > 0 || n.queued {
		return
	}
	if len(r.shortest) > 2*t.Len() { // Remove leaves its node's candidate behind
		r.shortest = slices.DeleteFunc(r.shortest, func(c candidate) bool { return t.Find(c.ref) == nil })
		heap.Init(&r.shortest)
	}
	if r.fresh.ref.Index != Root {
		r.shortest = append(r.shortest, r.fresh)
		heap.Fix(&r.shortest, len(r.shortest)-1)
	}
	n.queued, r.fresh = true, candidate{n.End - n.Start, Ref{i, n.serial}}
	if n.Failed {
		r.fresh.worth = math.MaxInt64
	}
}

// Shortest returns the ended leaf that is least worth keeping, which the caller must then
// [Tree.Drop]. So a survivor always has its ancestors. ok is false if there is none.
func (t *Tree[V]) Shortest() (i int32, ok bool) {
	t.beginRemovals()
	for r := t.removals; r.fresh.ref.Index != Root || len(r.shortest) > 0; {
		ref := r.take()
		if n := t.Find(ref); n != nil {
			n.queued = false
			if n.children == 0 {
				return ref.Index, true
			}
		}
	}
	return 0, false
}

// take removes the candidate of least worth.
func (r *removals) take() Ref {
	if c := r.fresh; c.ref.Index != Root && (len(r.shortest) == 0 || c.worth <= r.shortest[0].worth) {
		r.fresh = candidate{}
		return c.ref
	}
	top, last := r.shortest[0], len(r.shortest)-1
	r.shortest[0], r.shortest = r.shortest[last], r.shortest[:last]
	if last > 0 {
		heap.Fix(&r.shortest, 0)
	}
	return top.ref
}

// Drop removes an ended leaf, and remembers its time under that name.
func (t *Tree[V]) Drop(i int32, name string) {
	t.beginRemovals()
	n := t.At(i)
	t.At(n.parent).dropped += n.End - n.Start
	t.removals.tally(name, max(0, n.End-n.Start-n.dropped))
	t.Remove(i)
}

func (r *removals) tally(name string, self time.Duration) {
	for i := range r.tallies {
		if sum := &r.tallies[i]; sum.Name == name {
			sum.Calls, sum.Self = sum.Calls+1, sum.Self+self
			return
		}
	}
	if len(r.tallies) < maxTallies {
		r.tallies = append(r.tallies, Tally{strings.Clone(name), 1, self})
	}
}

// Remove takes a leaf out, as if it had never been there.
func (t *Tree[V]) Remove(i int32) {
	t.beginRemovals()
	n := t.At(i)
	parent := n.parent
	if !n.ended {
		t.open--
	}
	*n = Node[V]{}
	t.below--
	t.removals.free = append(t.removals.free, i)
	t.At(parent).children--
	t.offer(parent)
}

// byWorth is a heap. It grows and shrinks through heap.Fix, since Push and Pop would allocate.
type byWorth []candidate

func (h *byWorth) Len() int           { return len(*h) }
func (h *byWorth) Less(i, j int) bool { return (*h)[i].worth < (*h)[j].worth }
func (h *byWorth) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (*byWorth) Push(any)             { panic("unused") }
func (*byWorth) Pop() any             { panic("unused") }
