// Package relate turns the records of "rangebridge run" into spans: it gives each range its
// parent, and decides whether it is sent.
//
// A range's parent is the innermost pushed range that holds its thread when it begins. That may be a
// native range, one of rangebridge's own, or a traceparent. A start/end range has a parent, but holds
// no thread, unless it is an ITT region.
//
// The nearest span of another program above a range is its anchor, and decides whether it is sampled.
// A range with no anchor starts a trace here. Every range ends up with one [Fate].
package relate

import (
	"cmp"
	"math"
	"slices"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Config says what is sent, and where.
type Config struct {
	MinDuration time.Duration
	// MaxSpans caps what is added to one trace.
	MaxSpans int
	Domains  DomainFilter
	// Parent, if valid, is the parent of the ranges that have no other.
	Parent Caller
	// Sampler decides on the traces that start here. Rules apply to those, and to what is under Parent or in a worker.
	Sampler sdktrace.Sampler
	Rules   keep.Rules
	Epoch   *ring.Epoch
	// DisclaimedAt is [ring.Reader.DisclaimedAt].
	DisclaimedAt func(process int) time.Duration
	// Send takes each span. If it is nil, none is made.
	Send func(outbox.Span)
	// Recording may be nil.
	Recording *Recording
	// OneDNNRepeats says that oneDNN repeats each task on its worker threads.
	OneDNNRepeats bool

	spansUnderParent int
}

// Fate is what becomes of a range or a mark.
type Fate uint8

// The fates.
const (
	// Sent was handed to Config.Send.
	Sent Fate = iota
	// Own is one of rangebridge's own, which the program exports.
	Own
	// Traceparent only names the parent of the ranges inside it.
	Traceparent
	// BadTraceparent is a call of rangebridge_enter with no valid header.
	BadTraceparent
	OtherDomain
	TooShort
	// OnWorker would be a trace of one span from a library's own thread, or repeats its caller's task there.
	OnWorker
	// NotExported would have been considered, but Config.Send is nil.
	NotExported
	Unsampled
	OverCap
	// NoRoom was unsampled, and had to go before its request had ended.
	NoRoom
	// Fates is the number of fates.
	Fates
)

// Counts says what became of the ranges and marks, and of the requests that the rules were applied to.
type Counts struct {
	Fates [Fates]int
	// Copies counts the spans of the Snapshots, which have no fate.
	Snapshots, Copies int
	// Unfinished requests never ended and were not kept. Refused ones met a rule, but not the rate.
	Unfinished, Refused int
	// Crashed counts the Go spans among those sent, which a process left open when it died.
	Crashed int
}

// Relater takes the records of one [ring.Reader], on one goroutine.
type Relater struct {
	config Config
	counts Counts
	// requests is nil unless there are rules to apply.
	requests *requests

	// stacks holds each thread's pushed ranges by its ring, from the outermost.
	stacks  [][]*node
	started map[uint64]*node
	free    []*node
	anchors anchorTable
	loops   loops
	crashes crashes
	// hasRecorder says that a process has had an unsampled span that was sendable. Only then is one
	// that is not sendable known to be dropped: an older library marks none.
	// It goes by the process's id, so processes may share a place.
	hasRecorder [1 << 12]bool
	// outermost is the place of a range that nothing holds.
	outermost place
	texts     texts
}

// place is where a range that begins goes.
type place struct {
	// anchor names the span of another program above it. If it is not valid, run decides on the trace.
	anchor      payload.IDs
	callHeaders *callHeaders
	// above is the nearest native range between it and the anchor, or nil.
	above *node
	// recorded is the nearest range above it in the profile.
	recorded int32
	// joins says that a traceparent is nearer than that range.
	joins bool
}

// node is a range that is open, or that a range inside it has outlived.
type node struct {
	// at is its own place, and inside that of the ranges that begin within it.
	at, inside place
	// fate is Sent for a native range until it is left out.
	fate  Fate
	start time.Duration
	name  []byte
	details

	// id is set once the range has a place among its trace's spans.
	id [8]byte
	// trace is set if run decides on it: on its outermost range, and on every one that is judged.
	trace *trace
	// spare is the memory for such a trace, which is reused with the node.
	spare *trace
	// anchor is set on an unsampled range of our own.
	anchor *anchor
	// sendable says that it is a range of our own, whose span is sent from here if its process dies.
	sendable bool
	// judged says that the rules apply to its trace. While it is open, it is at index in request's tree.
	judged  bool
	request *request
	index   int32
	// loop is set if this range may wrap a loop, and top if its outermost range may. repeat counts the ranges of
	// its name, if its parent may.
	loop, top *loop
	repeat    *repeat
	// stillReferenced says that others refer to it after its end, so it is not reused. detached says that it no
	// longer holds its thread.
	stillReferenced, detached bool
}

// New returns a Relater.
func New(c Config) *Relater {
	r := &Relater{config: c, started: map[uint64]*node{}, loops: loops{met: map[stemKey]bool{}}, outermost: place{recorded: profile.None}}
	r.anchors = anchorTable{config: &r.config, counts: &r.counts.Fates, traces: map[[16]byte]*anchor{}}
	r.crashes = crashes{}
	if c.Parent.Valid() {
		r.outermost.callHeaders = c.Parent.callHeaders()
	}
	if c.Send != nil && c.Rules != (keep.Rules{}) {
		r.requests = &requests{
			config: &r.config, counts: &r.counts, anchors: &r.anchors,
			judge: keep.NewJudge(c.Rules), explainer: newExplainer(c.Rules), firstBegan: math.MaxInt64,
		}
	}
	return r
}

// Handle takes the next record.
func (r *Relater) Handle(record *ring.Record) {
	for len(r.stacks) <= record.Thread.Ring {
		r.stacks = append(r.stacks, nil)
	}
	stack := &r.stacks[record.Thread.Ring]
	switch record.Kind {
	case ring.Push:
		*stack = append(*stack, r.begin(record, *stack))
	case ring.Pop:
		n := (*stack)[record.Depth]
		if record.Depth < len(*stack)-1 {
			n.popEarly((*stack)[record.Depth+1:])
		}
		*stack = slices.Delete(*stack, record.Depth, record.Depth+1)
		r.end(n, record)
	case ring.Start:
		n := r.begin(record, *stack)
		n.at.above.preventReuse()
		r.started[record.ID] = n
	case ring.End:
		r.end(r.started[record.ID], record)
		delete(r.started, record.ID)
	case ring.Mark:
		r.mark(record, *stack)
	case ring.Metadata:
		if record.ID != 0 {
			r.describe(r.started[record.ID], record)
		} else {
			r.describe((*stack)[record.Depth], record)
		}
	}
}

// EndPass must be called after each pass over the rings, even an empty one, with the time at
// which the pass began.
func (r *Relater) EndPass(began time.Duration) {
	r.anchors.sendKept()
	r.sendDueCrashes(began)
	if r.requests != nil {
		r.requests.endPass(began)
	}
}

// Finish lets go of what still waits for a verdict, and returns the counts. Every range must have ended.
func (r *Relater) Finish() Counts {
	if r.requests != nil {
		r.requests.unwrapUndecided(math.MaxInt64)
		r.requests.concludeDue()
		r.requests.concludeDue()
	}
	for range 2 {
		r.anchors.sendKept()
		r.sendDueCrashes(math.MaxInt64)
	}
	r.anchors.evictAll()
	return r.counts
}

func (r *Relater) placeIn(record *ring.Record, stack []*node) place {
	if record.Region != 0 {
		region := r.started[record.Region]
		region.preventReuse()
		return region.inside
	}
	for _, holder := range slices.Backward(stack) {
		if !holder.detached {
			return holder.inside
		}
	}
	return r.outermost
}

func (r *Relater) newNode() *node {
	if len(r.free) == 0 {
		return new(node)
	}
	n := r.free[len(r.free)-1]
	r.free = r.free[:len(r.free)-1]
	*n = node{name: n.name[:0], details: details{attributes: n.attributes[:0]}, spare: n.spare}
	return n
}

func (r *Relater) begin(record *ring.Record, stack []*node) *node {
	n := r.newNode()
	n.at, n.start, n.thread = r.placeIn(record, stack), record.Time, record.Thread
	n.inside, n.callHeaders = n.at, n.at.callHeaders
	n.itt, n.mark, n.started = record.FromITT, record.Kind == ring.Mark, record.Kind == ring.Start && !record.IsRegion()
	joined, isJoin := traceparentOf(record)
	switch {
	case isJoin:
		n.fate, n.inside = Traceparent, place{anchor: joined.IDs, callHeaders: joined.callHeaders(), recorded: n.at.recorded, joins: true}
		return n
	case record.FromEnter:
		n.fate = BadTraceparent
		return n
	case record.IsOwn:
		n.name = append(n.name, record.Name...)
		r.beginOwn(n, record.IDs, record.Sendable)
		n.sendable = record.Sendable && n.inside.anchor == record.IDs && r.config.Send != nil
	}
	if len(record.Text) > 0 {
		n.domain = r.texts.clean(record.Text)
	}
	if !r.config.Domains.takes(n.domain) {
		n.fate = cmp.Or(n.fate, OtherDomain)
		return n
	}
	if n.fate == Sent {
		r.beginNative(n, record)
	}
	if r.config.Recording != nil {
		n.inside.recorded, n.inside.joins = r.config.Recording.begin(n, record), false
	}
	return n
}

func (r *Relater) beginNative(n *node, record *ring.Record) {
	n.setName(record.Name)
	n.addPayload(record)
	if !n.at.anchor.Valid() && r.config.Send != nil {
		if n.at.above == nil && r.repeatsItsCaller(n) {
			n.fate = OnWorker
			return
		}
		r.watchLoops(n)
	}
	if r.requests != nil {
		r.requests.begin(n, r.texts.clean(n.name))
	}
	n.inside.above = n
}

// beginOwn makes one of rangebridge's own ranges the anchor of what is inside it. A region
// under the span that is the anchor already changes nothing.
func (r *Relater) beginOwn(n *node, ids payload.IDs, sendable bool) {
	n.fate = Own
	if !ids.Valid() || n.mark {
		return
	}
	if above := cmp.Or(n.at.anchor, r.config.Parent.IDs); ids.Span != above.Span || ids.Trace != above.Trace {
		n.inside.anchor, n.inside.callHeaders, n.inside.above = ids, nil, nil
	}
	if !ids.Sampled && r.config.Send != nil {
		hasRecorder := &r.hasRecorder[uint(n.thread.Process)%uint(len(r.hasRecorder))]
		*hasRecorder = *hasRecorder || sendable
		n.anchor = r.anchors.openRange(ids, *hasRecorder && !sendable)
	}
}

func (r *Relater) mark(record *ring.Record, stack []*node) {
	if record.IsOwn && string(record.Name) == payload.MarkKept {
		r.anchors.markKept(record.IDs)
	}
	r.end(r.begin(record, stack), record)
}

func (r *Relater) end(n *node, record *ring.Record) {
	end := max(record.Time, n.start)
	if n.inside.recorded != n.at.recorded {
		r.config.Recording.end(n, end, record.Unclosed, end-n.start < r.config.MinDuration)
	}
	n.unclosed = record.Unclosed
	r.loops.end(n, end, n.judged || end-n.start >= r.config.MinDuration)
	switch {
	case n.sendable && record.Died:
		r.crashes.add(n, end)
		return
	case n.request != nil:
		r.requests.end(n, end)
	case n.fate == Sent:
		r.finish(n, end)
	case n.anchor != nil:
		n.anchor.open--
	}
	if n.fate != Sent {
		r.counts.Fates[n.fate]++
	}
	const maxFree = 1024
	if !n.stillReferenced && len(r.free) < maxFree {
		r.free = append(r.free, n)
	}
}

// popEarly handles a range that is popped before those that were pushed inside it. If it tied the thread to a
// request, they stay in that request, but no longer hold the thread.
func (n *node) popEarly(inner []*node) {
	n.preventReuse()
	if n.inside.anchor == n.at.anchor {
		return
	}
	for _, left := range inner {
		left.detached = left.detached || left.inside.anchor == n.inside.anchor
	}
}

// preventReuse keeps a range, which may be nil, and its ancestors from being reused.
func (n *node) preventReuse() {
	for ; n != nil && !n.stillReferenced; n = n.at.above {
		n.stillReferenced = true
	}
}
