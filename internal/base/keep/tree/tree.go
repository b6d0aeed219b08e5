// Package tree holds the ranges of one request while it runs. It has no lock and reads no
// clock: times are offsets from a moment that the caller chooses.
package tree

import "time"

// Root is the index of the root.
const Root = 0

// Ref names a node, and is stale once that has been removed. The zero Ref names the root.
type Ref struct {
	Index  int32
	Serial uint32
}

// Node is one range, with a value of the caller's.
type Node[V any] struct {
	Value      V
	Start, End time.Duration
	// dropped is the total length of the children that were dropped.
	dropped time.Duration

	parent, children int32
	serial           uint32
	// Failed makes the node the last to be dropped.
	Failed bool
	// queued says that the node is among those that may be dropped.
	used, ended, queued bool
}

// Ended reports whether End has been set.
func (n *Node[V]) Ended() bool { return n.ended }

// Parent returns the index of the node above. The root's is its own.
func (n *Node[V]) Parent() int32 { return n.parent }

// IsLeaf reports whether nothing is under the node.
func (n *Node[V]) IsLeaf() bool { return n.children == 0 }

// chunkSize is such that the recorder's chunk, with the allocator's header, fills one of Go's size classes.
const chunkSize = 15

// Chunk is the unit of a tree's storage. A caller that pools chunks makes adding a node free
// of allocation.
type Chunk[V any] [chunkSize]Node[V]

// Tree is a root and all that is under it. The zero Tree has an open root. Do not copy it.
type Tree[V any] struct {
	root Node[V]
	// chunks holds the nodes from index 1 on. It starts out in few.
	chunks []*Chunk[V]
	few    [2]*Chunk[V]
	// below counts the nodes under the root, and open those of them that have not ended.
	below, open int32
	// last is the highest index that was handed out.
	last       int32
	lastSerial uint32
	// removals is nil until a node is removed.
	removals *removals
}

// Len returns the number of nodes, the root included.
func (t *Tree[V]) Len() int { return 1 + int(t.below) }

// HasOpen reports whether any node but the root is open.
func (t *Tree[V]) HasOpen() bool { return t.open > 0 }

// At returns the node at an index that is in use.
func (t *Tree[V]) At(i int32) *Node[V] {
	if i == Root {
		return &t.root
	}
	return &t.chunks[uint32(i-1)/chunkSize][uint32(i-1)%chunkSize]
}

// Find returns nil for a stale Ref.
func (t *Tree[V]) Find(r Ref) *Node[V] {
	if r.Index > t.last {
		return nil
	}
	if n := t.At(r.Index); n.serial == r.Serial {
		return n
	}
	return nil
}

// RefOf returns the Ref of an index that is in use.
func (t *Tree[V]) RefOf(i int32) Ref { return Ref{i, t.At(i).serial} }

// All yields each node, the root first.
func (t *Tree[V]) All(yield func(int32, *Node[V]) bool) {
	for i := range t.last + 1 {
		if n := t.At(i); (n.used || i == Root) && !yield(i, n) {
			return
		}
	}
}

// Open yields each node that has not ended, the root last.
func (t *Tree[V]) Open(yield func(int32, *Node[V]) bool) {
	for i, left := t.last, t.open; left > 0; i-- {
		if n := t.At(i); n.used && !n.ended {
			if left--; !yield(i, n) {
				return
			}
		}
	}
	if !t.root.ended {
		yield(Root, &t.root)
	}
}

// Shape changes whenever a node begins or ends.
type Shape struct {
	begun uint32
	open  int32
}

// Shape returns the present one.
func (t *Tree[V]) Shape() Shape { return Shape{t.lastSerial, t.open} }

// ParentsFirst yields each node after its parent.
func (t *Tree[V]) ParentsFirst(yield func(int32, *Node[V]) bool) {
	if t.removals == nil { // then no index was used twice
		t.All(yield)
		return
	}
	seen := make([]bool, t.last+1)
	var ancestry []int32
	for i := range t.All {
		for ; !seen[i]; i = t.At(i).parent {
			seen[i], ancestry = true, append(ancestry, i)
		}
		for ; len(ancestry) > 0; ancestry = ancestry[:len(ancestry)-1] {
			if next := ancestry[len(ancestry)-1]; !yield(next, t.At(next)) {
				return
			}
		}
	}
}

// Full reports whether the next [Tree.Add] needs another chunk.
func (t *Tree[V]) Full() bool {
	return int(t.last) == len(t.chunks)*chunkSize && (t.removals == nil || len(t.removals.free) == 0)
}

// Grow gives the tree a zero chunk.
func (t *Tree[V]) Grow(c *Chunk[V]) {
	if t.chunks == nil {
		t.chunks = t.few[:0]
	}
	t.chunks = append(t.chunks, c)
}

// Add opens a node under parent. It allocates a chunk if the tree is [Tree.Full].
func (t *Tree[V]) Add(parent int32, start time.Duration) (Ref, *Node[V]) {
	if t.Full() {
		t.Grow(new(Chunk[V]))
	}
	i := t.last + 1
	if r := t.removals; r != nil && len(r.free) > 0 {
		i, r.free = r.free[len(r.free)-1], r.free[:len(r.free)-1]
	} else {
		t.last = i
	}
	t.below++
	t.open++
	t.lastSerial++
	t.At(parent).children++
	n := t.At(i)
	n.Start, n.parent, n.serial, n.used = start, parent, t.lastSerial, true
	return Ref{i, n.serial}, n
}

// End ends an open node, no earlier than its start.
func (t *Tree[V]) End(i int32, at time.Duration) {
	n := t.At(i)
	n.End, n.ended = max(at, n.Start), true
	if i != Root {
		t.open--
	}
	if t.removals != nil {
		t.offer(i)
	}
}

// Clear removes every node but the root, and gives each chunk, zeroed, to reuse.
func (t *Tree[V]) Clear(reuse func(*Chunk[V])) {
	for i, c := range t.chunks {
		clear(c[:max(0, min(chunkSize, int(t.last)-i*chunkSize))])
		reuse(c)
	}
	t.chunks, t.few, t.removals = nil, [len(t.few)]*Chunk[V]{}, nil
	t.below, t.open, t.last, t.root.children = 0, 0, 0, 0
}
