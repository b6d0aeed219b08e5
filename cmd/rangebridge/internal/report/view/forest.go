package view

import (
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// maxLinked caps the ranges of batches that are shown under one request.
const maxLinked = 10_000

// tie says how a range came to be under one that is not its parent. It is "" for any other.
type tie string

const (
	// byLink is a batch, under the range that waited for it.
	byLink tie = "link"
	// byThread is another thread's range, under the step in which it began.
	byThread tie = "thread"
	// byBackward is a range of PyTorch's autograd thread, under the one that waited for the backward pass.
	byBackward tie = "backward"
	// byTrace is a part whose parent is missing, under the top of its trace.
	byTrace tie = "trace"
)

// awaited reports whether the range above may have waited for one that is tied so.
func (t tie) awaited() bool { return t != byThread && t != byTrace }

type spanKey struct {
	trace [16]byte
	span  [8]byte
}

// forest is a profile, cut into requests.
type forest struct {
	*profile.Profile
	// parents has the range that each is shown under, and ties how, where that is not its own parent.
	parents []int32
	ties    map[int32]tie
	// children, marks and launches list what belongs to each range.
	children, marks, launches index
	// batches has the later ranges that each range is linked with.
	batches map[int32][]int32
	// tops has the root of each request, and snapshots those of each trace's replaced snapshots.
	tops      []int32
	snapshots map[[16]byte][]int32
}

func newForest(p *profile.Profile) *forest {
	n := len(p.Ranges)
	f := &forest{Profile: p, parents: make([]int32, n), ties: map[int32]tie{}, batches: map[int32][]int32{}, snapshots: map[[16]byte][]int32{}}
	f.findParents()
	f.children = newIndex(n, n, func(i int) int32 { return f.parents[i] })
	f.marks = newIndex(n, len(p.Marks), func(i int) int32 { return p.Marks[i].Range })
	f.launches = newIndex(n, len(p.Device), func(i int) int32 { return p.Device[i].Launch })
	f.findBatches()
	f.dropShownBatches()
	return f
}

// findParents puts each outermost range under another that was running when it began, if that is
// its trace's or its step's. Any other is the top of a request.
func (f *forest) findParents() {
	lastTops, steps := map[[16]byte]int32{}, map[string]*step{}
	for i := range int32(len(f.Ranges)) {
		r := &f.Ranges[i]
		trace := r.IDs.Trace
		top, hasTop := lastTops[trace]
		current := steps[r.Service]
		_, isStep := pytorch.Step(r.Name)
		f.parents[i] = r.Parent
		switch {
		case r.Parent != profile.None:
			current.see(f.Ranges, i)
		case r.Is(profile.Replaced):
			f.snapshots[trace] = append(f.snapshots[trace], i)
		case hasTop && isPartOf(r, &f.Ranges[top]):
			f.parents[i], f.ties[i] = top, byTrace
		case current != nil && !isStep && r.Start < f.Ranges[current.top].End:
			f.parents[i], f.ties[i] = current.place(f.Ranges, r)
		default:
			if f.tops = append(f.tops, i); r.IDs.Valid() {
				lastTops[trace] = i
			}
			if isStep {
				steps[r.Service] = &step{top: i, latest: i, backward: map[string]bool{}}
			}
		}
	}
}

// isPartOf reports whether a range whose parent is missing may lie under the top of its trace.
// Two with the same parent are side by side, as a caller's retries are.
func isPartOf(r, top *profile.Range) bool {
	return r.IDs.ParentSpan() != [8]byte{} && r.IDs.Parent != top.IDs.Parent && (r.Start < top.End || top.Clipped)
}

// findBatches follows the links, whichever end has them, from a range to one that began inside it.
func (f *forest) findBatches() {
	owners := map[spanKey]int32{}
	for i := range f.Marks {
		if link := &f.Marks[i].Link; link.Valid() {
			owners[spanKey{link.Trace, link.Span}] = profile.None
		}
	}
	for i := 0; i < len(f.Ranges) && len(owners) > 0; i++ {
		if ids := &f.Ranges[i].IDs; !ids.Borrowed && owners[spanKey{ids.Trace, ids.Span}] == profile.None {
			owners[spanKey{ids.Trace, ids.Span}] = int32(i)
		}
	}
	for i := range f.Marks {
		m := &f.Marks[i]
		other, linked := owners[spanKey{m.Link.Trace, m.Link.Span}]
		member, batch := min(m.Range, other), max(m.Range, other)
		if linked && member != profile.None && member != batch && f.Ranges[batch].Start < f.Ranges[member].End {
			f.batches[member] = append(f.batches[member], batch)
		}
	}
}

// dropShownBatches leaves as no request of its own a batch that was sent only with those that it served.
func (f *forest) dropShownBatches() {
	kept, shown := make([]bool, len(f.Ranges)), map[int32]bool{}
	for i := range int32(len(f.Ranges)) {
		r := &f.Ranges[i]
		kept[i] = r.Is(profile.Kept) && !r.Is(profile.Replaced) || r.Parent != profile.None && kept[r.Parent]
		for _, batch := range f.batches[i] {
			shown[batch] = shown[batch] || kept[i]
		}
	}
	f.tops = slices.DeleteFunc(f.tops, func(top int32) bool { return shown[top] && !kept[top] })
}

// node is a range in one request.
type node struct {
	*profile.Range
	// index is the range's in the profile, and above that of the node which it is under.
	index, above int32
	tie          tie
	// until is its end or, if it was still open when it was recorded, that of the node above.
	until time.Duration
	// stray says that nobody is known to have waited for it.
	stray bool
}

func (f *forest) nodeUnder(nodes []node, above int, index int32, how tie) node {
	n := node{&f.Ranges[index], index, int32(above), how, f.Ranges[index].End, nodes[above].stray || !how.awaited()}
	if n.Clipped {
		n.until = max(n.End, nodes[above].until)
	}
	return n
}

// nodes returns a request's ranges, each after the one above it. A kept request has its batches too.
func (f *forest) nodes(top int32) []node {
	nodes := f.appendTree(nil, node{Range: &f.Ranges[top], index: top, above: profile.None, until: f.Ranges[top].End}, nil, len(f.Ranges))
	if len(f.batches) == 0 || !slices.ContainsFunc(nodes, func(n node) bool { return n.Is(profile.Kept) }) {
		return nodes
	}
	shown, limit := make(map[int32]bool, len(nodes)), len(nodes)+maxLinked
	for _, n := range nodes {
		shown[n.index] = true
	}
	for at := 0; at < len(nodes); at++ { //nolint:intrange // the list grows in the loop
		for _, batch := range f.batches[nodes[at].index] {
			if !shown[batch] && len(nodes) < limit {
				nodes = f.appendTree(nodes, f.nodeUnder(nodes, at, batch, byLink), shown, limit)
			}
		}
	}
	return nodes
}

// appendTree appends a node and those under it, up to a limit on the list. It adds them to shown,
// and passes over any that are in it, unless that is nil.
func (f *forest) appendTree(nodes []node, top node, shown map[int32]bool, limit int) []node {
	nodes = append(nodes, top)
	for at := len(nodes) - 1; at < len(nodes); at++ {
		if shown != nil {
			shown[nodes[at].index] = true
		}
		for _, child := range f.children.of(nodes[at].index) {
			if !shown[child] && len(nodes) < limit {
				nodes = append(nodes, f.nodeUnder(nodes, at, child, f.ties[child]))
			}
		}
	}
	return nodes
}

// index lists, for each range, the items that belong to it, in their own order.
type index struct{ starts, items []int32 }

func newIndex(ranges, items int, rangeOf func(item int) int32) index {
	x := index{make([]int32, ranges+2), make([]int32, items)}
	for item := range items {
		if r := rangeOf(item); r != profile.None {
			x.starts[r+2]++
		}
	}
	for r := range ranges {
		x.starts[r+2] += x.starts[r+1]
	}
	for item := range items {
		if r := rangeOf(item); r != profile.None {
			x.items[x.starts[r+1]] = int32(item)
			x.starts[r+1]++
		}
	}
	return x
}

func (x index) of(r int32) []int32 { return x.items[x.starts[r]:x.starts[r+1]] }
