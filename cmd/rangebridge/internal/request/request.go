// Package request gathers one request's ranges from a Nsight report into a tree.
package request

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsight"
)

// Node is a range and what lies under it. Its JSON is the output of find --json.
type Node struct {
	Name    string `json:"name"`
	Domain  string `json:"domain,omitempty"`
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	// GoSpan is false for a native library's range, and for one above SOT_SPAN_LEVEL.
	// Its SpanID is then the one that import gives it.
	GoSpan  bool `json:"go_span"`
	Sampled bool `json:"sampled"`
	// Start is the offset on Nsight's timeline.
	Start    time.Duration `json:"start_ns"`
	Duration time.Duration `json:"duration_ns"`
	Unclosed bool          `json:"unclosed,omitempty"`
	Process  int           `json:"pid"`
	Thread   int           `json:"tid"`
	// GPU is the device time launched in the range and its children, and Work is
	// what the range launched itself.
	GPU  time.Duration `json:"gpu_ns"`
	Work []*Work       `json:"device_work,omitempty"`
	// Asked marks the span whose id was given.
	Asked bool   `json:"asked,omitempty"`
	URL   string `json:"jaeger_url,omitempty"`

	Children []*Node `json:"children,omitempty"`
	// Linked holds later spans that are linked to this one, such as its batch.
	Linked []*Node `json:"linked,omitempty"`
	// Serves counts the earlier spans linked to this one, such as a batch's members.
	Serves int `json:"serves,omitempty"`
}

// Work adds up the kernels, copies or memsets of one name.
type Work struct {
	Name     string        `json:"name"`
	Activity string        `json:"activity"`
	Count    int           `json:"count"`
	Total    time.Duration `json:"total_ns"`
}

// Tree returns the top ranges of the trace that id names, in order of start.
func Tree(ctx context.Context, r *nsight.Report, id nsight.ID) ([]*Node, error) {
	trace, asked, err := r.Find(id)
	if err != nil {
		return nil, err
	}
	b := builder{forest: newForest(r), nodes: map[int32]*Node{}, work: map[int32]*Node{}}
	var tops []*Node
	for _, i := range b.roots() {
		if r.TraceID(i) == trace {
			tops = append(tops, b.grow(i))
		}
	}
	b.followLinks()
	if n := b.nodes[asked]; n != nil {
		n.Asked = true
	}
	return tops, b.describe(ctx)
}

// Slowest returns up to n top ranges, with no children, and how many there are.
// A report with our ids gives only ranges that have them.
func Slowest(ctx context.Context, r *nsight.Report, n int) (slowest []*Node, of int, err error) {
	f := newForest(r)
	roots := slices.DeleteFunc(f.roots(), func(i int32) bool { return r.HasIDs() && r.IDs(i) == nil })
	slices.SortStableFunc(roots, func(i, j int32) int { return cmp.Compare(r.Events[j].Length(), r.Events[i].Length()) })
	b := builder{forest: f, nodes: map[int32]*Node{}}
	slowest = []*Node{}
	for _, i := range roots[:min(n, len(roots))] {
		node := b.node(i)
		node.GPU = f.deviceTime(i)
		slowest = append(slowest, node)
	}
	return slowest, len(roots), b.describe(ctx)
}

type builder struct {
	*forest
	nodes map[int32]*Node
	// work gives the range under which each piece of device work was launched.
	work map[int32]*Node
	// grown lists the ranges in nodes, in the order that they were added.
	grown []int32
}

func (b *builder) node(i int32) *Node {
	r, e := b.report, &b.report.Events[i]
	anchor := r.Anchor(i)
	trace, span, ids := r.TraceID(anchor), r.SpanID(i), r.IDs(anchor)
	n := &Node{
		TraceID: hex.EncodeToString(trace[:]), SpanID: hex.EncodeToString(span[:]),
		GoSpan: r.IsGoSpan(i), Sampled: ids != nil && ids.Sampled,
		Start: e.Start, Duration: e.Length(), Unclosed: e.Unclosed, Process: r.Process(i), Thread: r.Thread(i),
	}
	b.nodes[i], b.grown = n, append(b.grown, i)
	return n
}

func (b *builder) grow(i int32) *Node {
	n := b.node(i)
	for _, child := range b.children(i) {
		if b.report.Events[child].Kind == nsight.Call {
			for _, work := range b.children(child) {
				b.work[work] = n
				n.GPU += b.report.Events[work].Length()
			}
		} else if b.nodes[child] == nil {
			c := b.grow(child)
			n.Children, n.GPU = append(n.Children, c), n.GPU+c.GPU
		}
	}
	return n
}

// followLinks goes forward in time only: from a request to its batch, and not
// from there to all the other requests.
func (b *builder) followLinks() {
	linked := b.links()
	for next := 0; next < len(b.grown); next++ { //nolint:intrange // the list grows in the loop
		i := b.grown[next]
		for _, other := range linked[i] {
			if b.earlier(other, i) {
				b.nodes[i].Serves++
			} else if b.nodes[other] == nil {
				b.nodes[i].Linked = append(b.nodes[i].Linked, b.grow(other))
			}
		}
	}
}

func (b *builder) describe(ctx context.Context) error {
	r := b.report
	renames := r.Renames(func(span [8]byte) bool { return b.nodes[b.find(span)] != nil })
	type workKey struct {
		under *Node
		name  string
	}
	totals := map[workKey]*Work{}
	err := r.Describe(ctx, func(i int32) bool { return b.nodes[i] != nil || b.work[i] != nil }, func(i int32, d *nsight.Detail) error {
		if n := b.nodes[i]; n != nil {
			n.Name, n.Domain = cmp.Or(renames[r.SpanID(i)], d.Name), d.Domain
			return nil
		}
		key := workKey{b.work[i], d.Name}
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
