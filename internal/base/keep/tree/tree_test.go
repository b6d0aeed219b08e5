package tree

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// naive is a node of the model. Its place in the model's map is the value of the real node.
type naive struct {
	ref                 Ref
	parent, children    int
	start, end, dropped time.Duration
	ended, failed       bool
}

func (n *naive) worth() time.Duration {
	if n.failed {
		return math.MaxInt64
	}
	return n.end - n.start
}

type model struct {
	tree    Tree[int]
	nodes   map[int]*naive
	stale   []Ref
	tallies []Tally
	pool    []*Chunk[int]
}

func (m *model) forget(id int) {
	m.stale = append(m.stale, m.nodes[id].ref)
	m.nodes[m.nodes[id].parent].children--
	delete(m.nodes, id)
}

func (m *model) add(id, parent int, start time.Duration) {
	if m.tree.Full() && len(m.pool) > 0 {
		m.tree.Grow(m.pool[0])
		m.pool = m.pool[1:]
	}
	ref, n := m.tree.Add(m.nodes[parent].ref.Index, start)
	n.Value, m.nodes[id] = id, &naive{ref: ref, parent: parent, start: start}
	m.nodes[parent].children++
}

func (m *model) dropShortest(t *testing.T) {
	var least *naive
	for id, n := range m.nodes {
		if id != 0 && n.ended && n.children == 0 && (least == nil || n.worth() < least.worth()) {
			least = n
		}
	}
	i, ok := m.tree.Shortest()
	testtool.Want(t, "there is a leaf to drop", ok, least != nil)
	if !ok || least == nil {
		return
	}
	id := m.tree.At(i).Value
	n := m.nodes[id]
	testtool.Want(t, "its worth, end and children", []any{n.worth(), n.ended, n.children}, []any{least.worth(), true, 0})
	m.tree.Drop(i, "leaf")
	if m.tallies == nil {
		m.tallies = []Tally{{Name: "leaf"}}
	}
	m.tallies[0].Calls++
	m.tallies[0].Self += max(0, n.end-n.start-n.dropped)
	m.nodes[n.parent].dropped += n.end - n.start
	m.forget(id)
}

func (m *model) clear(t *testing.T) {
	m.tree.Clear(func(c *Chunk[int]) {
		testtool.Want(t, "the chunk is zero", *c == Chunk[int]{}, true)
		m.pool = append(m.pool, c)
	})
	for id, n := range m.nodes {
		if id != 0 {
			m.stale = append(m.stale, n.ref)
			delete(m.nodes, id)
		}
	}
	m.nodes[0].children, m.tallies = 0, nil
}

func (m *model) compare(t *testing.T) {
	const now, shift = 500, 7
	f, rows, open := Flat{Ranges: make([]Range, 2)}, map[int]int32{0: 1}, false
	m.tree.AppendTo(&f, 1, now, shift, func(ref Ref, node *Node[int]) bool {
		n := m.nodes[node.Value]
		want := Range{Start: n.start + shift, End: n.end + shift, Dropped: n.dropped, Parent: rows[n.parent], Open: !n.ended, Failed: n.failed}
		if want.Open {
			want.End, open = max(now, n.start)+shift, open || node.Value != 0
		}
		rows[node.Value] = int32(len(f.Ranges) - 1)
		if got := f.Ranges[len(f.Ranges)-1]; got != want || ref != n.ref || m.tree.Find(ref) != node || node.IsLeaf() != (n.children == 0) {
			t.Errorf("%v is %+v, want %+v", ref, got, want)
		}
		return true
	})
	testtool.Want(t, "sizes", []int{len(f.Ranges) - 2, len(rows), m.tree.Len()}, slices.Repeat([]int{len(m.nodes)}, 3))
	testtool.Want(t, "open", m.tree.HasOpen(), open)
	testtool.Want(t, "tallies", f.Dropped, m.tallies)
	for _, ref := range m.stale {
		if m.tree.Find(ref) != nil {
			t.Errorf("%v is still found", ref)
		}
	}
}

func TestATreeAgreesWithANaiveModel(t *testing.T) {
	testtool.Check(t, 30, func(r *rand.Rand) {
		m := &model{nodes: map[int]*naive{0: {}}}
		for step := 1; step < 400 && !t.Failed(); step++ {
			id := testtool.Pick(r, slices.Sorted(maps.Keys(m.nodes))...)
			n, at := m.nodes[id], time.Duration(r.IntN(1000))
			switch choice := r.IntN(200); {
			case choice < 80:
				m.add(step, id, at)
			case choice < 160 && !n.ended:
				n.end, n.ended, n.failed = max(at, n.start), true, r.IntN(10) == 0
				m.tree.At(n.ref.Index).Failed = n.failed
				m.tree.End(n.ref.Index, at)
			case choice >= 160 && choice < 185:
				m.dropShortest(t)
			case choice >= 185 && choice < 199 && id != 0 && n.children == 0:
				m.tree.Remove(n.ref.Index)
				m.forget(id)
			case choice == 199:
				m.clear(t)
			}
			m.compare(t)
		}
	})
}

func TestRemovedNodesLeaveNothingBehind(t *testing.T) {
	var tree Tree[int]
	for range 10_000 {
		ref, _ := tree.Add(Root, 0)
		tree.End(ref.Index, 1)
		tree.Remove(ref.Index)
	}
	if n := len(tree.removals.shortest); n > 100 {
		t.Errorf("%d candidates are left", n)
	}
}
