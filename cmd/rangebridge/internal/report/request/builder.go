package request

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
)

// builder makes the nodes of one answer.
type builder struct {
	*forest
	answer *Answer
	// trace is the one that was asked for, if any.
	trace [16]byte
	nodes map[int32]*Node
	// added lists the ranges in nodes, in the order that they were added.
	added []int32
	// launchedIn gives the node under which each piece of device work was launched.
	launchedIn map[int32]*Node
	// errors counts those that each range recorded itself, whether or not it has a node.
	errors map[int32]int
}

func newBuilder(r *nsight.Report, answer *Answer) (*builder, error) {
	f, err := newForest(r)
	answer.Ranges, answer.severalProcesses = []*Node{}, r.HasSeveralProcesses()
	return &builder{forest: f, answer: answer, nodes: map[int32]*Node{}, launchedIn: map[int32]*Node{}, errors: map[int32]int{}}, err
}

// addNode makes the node of one range, with no children.
func (b *builder) addNode(i int32) *Node {
	r, e := b.report, &b.report.Events[i]
	anchor := r.Anchor(i)
	trace, span, ids := r.TraceID(anchor), r.SpanID(i), r.IDs(anchor)
	if e.IsTraceparent() {
		span = ids.Span
	}
	n := &Node{
		SpanID: hex.EncodeToString(span[:]), GoSpan: r.IsGoSpan(i), Sampled: ids != nil && ids.Sampled, Kept: r.Events[anchor].Kept(),
		Start: e.Start, Duration: e.Length(), Self: b.selfTime(i), Unclosed: e.Unclosed, BeganEarlier: e.BeganEarlier(),
		Process: r.Process(i), Thread: r.Thread(i), Paused: r.Paused(e), Cut: e.Cut(),
	}
	if e.Unrecorded() {
		n.Start, n.LengthUnknown, n.LastSeen = 0, true, b.lastSeen(i)
	}
	if !r.SpanIDsOnly {
		n.TraceID = hex.EncodeToString(trace[:])
	}
	b.nodes[i], b.added = n, append(b.added, i)
	return n
}

// addTree makes the nodes of a range and of all those under it.
func (b *builder) addTree(i int32) *Node {
	n := b.addNode(i)
	for _, child := range b.children(i) {
		if b.report.Events[child].Kind == nsight.Call {
			for _, work := range b.children(child) {
				b.launchedIn[work] = n
			}
		} else if b.nodes[child] == nil {
			n.Children = append(n.Children, b.addTree(child))
		}
	}
	return n
}

// addSlowest lists the longest of some ranges, and reorders the slice.
func (b *builder) addSlowest(ranges []int32, limit int) {
	events := b.report.Events
	rank := func(i int32) time.Duration {
		if events[i].Unrecorded() {
			return b.lastSeen(i)
		}
		return events[i].Length()
	}
	slices.SortStableFunc(ranges, func(i, j int32) int { return cmp.Compare(rank(j), rank(i)) })
	b.answer.Total = len(ranges)
	for _, i := range ranges[:min(limit, len(ranges))] {
		b.answer.Ranges = append(b.answer.Ranges, b.addNode(i))
	}
}

// followLinks adds the trees of linked spans. It goes forward in time only: from a
// request to its batch, and not from there to all the other requests.
func (b *builder) followLinks() {
	linked := b.links()
	for next := 0; next < len(b.added); next++ { //nolint:intrange // the list grows in the loop
		i := b.added[next]
		for _, other := range linked[i] {
			if b.earlier(other, i) {
				b.nodes[i].Serves++
			} else if b.nodes[other] == nil {
				b.nodes[i].Linked = append(b.nodes[i].Linked, b.addTree(other))
			}
		}
	}
}

// finish gives the nodes what must be read from the file, and their totals.
func (b *builder) finish(ctx context.Context) (*Answer, error) {
	if err := b.readNames(ctx); err != nil {
		return nil, err
	}
	if err := b.report.Marks(ctx, b.addMark); err != nil {
		return nil, err
	}
	summed := map[*Node]bool{}
	for _, i := range b.added {
		b.sum(i, summed)
	}
	var err error
	b.answer.Notes, err = notes(ctx, b.report, len(b.roots()) > 0)
	return b.answer, err
}

// readNames names each node, and adds up its device work by name.
func (b *builder) readNames(ctx context.Context) error {
	r := b.report
	renames := r.Renames(func(span [8]byte) bool { return b.nodes[b.find(span)] != nil })
	type workKey struct {
		under *Node
		name  string
	}
	totals := map[workKey]*Work{}
	err := r.Describe(ctx, func(i int32) bool { return b.nodes[i] != nil || b.launchedIn[i] != nil }, func(i int32, d *nsight.Detail) error {
		if n := b.nodes[i]; n != nil {
			n.Name, n.Domain, n.Service = cmp.Or(renames[r.SpanID(i)], d.Name), d.Domain, d.Service
			return nil
		}
		key := workKey{b.launchedIn[i], d.Name}
		if totals[key] == nil {
			totals[key] = &Work{Name: d.Name, Activity: r.Events[i].Kind.String()}
			key.under.Work = append(key.under.Work, totals[key])
		}
		totals[key].Count++
		totals[key].Total += r.Events[i].Length()
		return nil
	})
	for _, n := range b.nodes {
		slices.SortStableFunc(n.Work, func(a, b *Work) int { return cmp.Compare(b.Total, a.Total) })
	}
	return err
}

// addMark counts a mark if it is an error. A tree also keeps its own marks.
func (b *builder) addMark(m *nsight.Mark) {
	i := b.rangeOf(m)
	if m.IsError {
		b.errors[i]++
	}
	switch n := b.nodes[i]; {
	case !b.answer.isTree:
	case n != nil:
		n.Marks = append(n.Marks, Mark{m.Name, m.Time})
	case i == nsight.None && m.IDs.Trace == b.trace:
		b.answer.Marks = append(b.answer.Marks, Mark{m.Name, m.Time})
	}
}

// sum returns the device time and the errors at and under an event, and stores them in
// each node on the way. summed keeps nested nodes from being added up twice.
func (b *builder) sum(i int32, summed map[*Node]bool) (gpu time.Duration, errors int) {
	if e := &b.report.Events[i]; e.Kind.OnDevice() {
		return e.Length(), 0
	}
	n := b.nodes[i]
	if summed[n] {
		return n.GPU, n.Errors
	}
	errors = b.errors[i]
	for _, child := range b.children(i) {
		childGPU, childErrors := b.sum(child, summed)
		gpu, errors = gpu+childGPU, errors+childErrors
	}
	if n != nil {
		n.GPU, n.Errors, n.Failed = gpu, errors, b.errors[i] > 0
		summed[n] = true
	}
	return gpu, errors
}
