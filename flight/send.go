package flight

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/gcpause"
)

// outgoing is one range on its way out.
type outgoing struct {
	parent         int32
	start, end     time.Duration
	failed, linked bool
	// Either spans is set, with one ended span for each processor, or made is, and replay makes the calls on it.
	spans  []endedSpan
	made   *madeSpan
	replay func(trace.Span)
	// It gains these reasons, and a link to each batch.
	reasons *reasons
	batches []*madeSpan
}

func (o *outgoing) stretch() why.Stretch { return why.Stretch{From: o.start, To: o.end} }

// send sends a kept request, and the GC pauses that it overlapped.
func (r *request) send() {
	defer r.linger()
	ranges, pause := r.takeOutgoing()
	r.outlet.sender.send(r.origin, ranges)
	if pause == nil {
		return
	}
	start, end := r.origin, r.origin.Add(ranges[0].end)
	for _, p := range gcpause.Since(start) {
		if p.Start.Before(end) {
			r.outlet.sender.send(p.End, []outgoing{{made: pause(p)}})
		}
	}
}

const (
	pauseName = "GC pause"
	cycleKey  = attribute.Key("rangebridge.gc_cycle")
)

// takeOutgoing returns the request's ranges, each after its parent. pause
// makes the span of a GC pause, and is nil for a follower, whose leader has them.
func (r *request) takeOutgoing() (ranges []outgoing, pause func(gcpause.Pause) *madeSpan) {
	r.mu.Lock()
	defer r.unlock()
	extra, age := r.extra, r.age()
	rows := make(map[int32]int32, r.tree.Len())
	for i, n := range r.tree.ParentsFirst {
		rows[i] = int32(len(ranges))
		o := outgoing{parent: rows[n.Parent()], start: n.Start, end: n.End, failed: n.Failed, batches: extra.links[r.tree.RefOf(i)]}
		if e := &n.Value; e.held == nil {
			o.made = r.madeFor(i)
			noted := *e.notes
			if !n.Ended() {
				o.end, noted.unfinished = age, true
			}
			o.replay = noted.replayOn
		}
		ranges = append(ranges, o)
	}
	var stays []rowStay
	for _, s := range r.trustedStays() {
		stays = append(stays, rowStay{Stay: *s, row: rows[s.Range.Index]})
	}
	var verdict *keep.Verdict
	if extra.reasons != nil {
		verdict = &extra.reasons.verdict
	}
	for _, s := range worthSending(stays, verdict) {
		if m := r.inferredUnder(s.Range.Index); m != nil {
			ranges = append(ranges, s.inferred(m, r.origin, ranges[s.row].stretch()))
		}
	}
	if x := extra.reasons; x != nil && x.lineSpan != nil {
		line := *x.lineSpan
		if line.parent = 0; x.lineIn.request == r {
			line.parent = rows[x.lineIn.ref.Index]
		}
		ranges = append(ranges, line)
	}
	ranges[0].reasons = extra.reasons
	if extra.reasons != nil {
		pause = r.pauseMaker()
	}
	for i, n := range r.tree.All {
		r.takeSpans(&n.Value, &ranges[rows[i]])
	}
	extra.links = nil
	r.shrink()
	return ranges, pause
}

// takeSpans moves an entry's spans into o, and lets go of what is then no longer needed.
func (r *request) takeSpans(e *entry, o *outgoing) {
	// A batch's other members have yet to be judged, and may blame one of its ranges.
	needed := r.extra.leaders > 0
	if !needed {
		e.ctx = nil
	}
	switch {
	case e.notes == nil:
	case needed:
		r.chargeAnyway(madeBytes)
	default:
		r.refund(e.notes.bytes)
		e.notes = nil
	}
	r.awaitWithheld(e.held, o.reasons)
	for h := range e.held.copies {
		if h.state == spanWaiting {
			o.spans, o.linked = append(o.spans, endedSpan{h.outlet.processor, h.span}), len(h.span.Links()) > 0
			h.state = spanDone
		}
		if h.state == spanDone && !needed {
			h.span = nil
			r.resize(h, heldBytes)
		}
	}
	o.linked = o.linked || len(o.batches) > 0
}

func (r *request) pauseMaker() func(gcpause.Pause) *madeSpan {
	like := r.putUnder(tree.Root, &madeSpan{ctx: r.ctx})
	return func(p gcpause.Pause) *madeSpan {
		return &madeSpan{
			ctx: like.ctx, outlet: like.outlet, domain: engine.OwnDomain, above: like.above, parent: like.parent,
			name: pauseName, start: p.Start, options: []trace.SpanStartOption{trace.WithAttributes(cycleKey.Int64(p.Cycle))},
		}
	}
}

// send hands ranges, whose times count from origin, to the processors.
func (s *sender) send(origin time.Time, ranges []outgoing) {
	for _, i := range sendingOrder(ranges) {
		o := &ranges[i]
		kept := &additions{reasons: o.reasons}
		for _, b := range o.batches {
			if span := b.started(); span != nil {
				kept.links = append(kept.links, sdktrace.Link{SpanContext: span.SpanContext()})
			}
		}
		switch {
		case o.made == nil:
		case o.made.outlet.stopped.Err() != nil:
			o.made.discard()
		default:
			if o.spans = o.made.take(origin.Add(o.end), o.replay, kept); o.made.wasIgnored() {
				diag.Flight.DroppedRanges.Add(1)
				warnOfIgnoredSpans()
			}
		}
		for _, e := range o.spans {
			s.sendEnded(e, kept)
		}
	}
}

func (s *sender) sendEnded(e endedSpan, with *additions) {
	recoverSpanPanic(func() { e.to.sendKept(s, with.reasons.addTo(e.span, e.to), with.links) })
}

// maxSentEarly caps the failed spans, and the linked ones, that go ahead of longer spans.
const maxSentEarly = 100

// sendingOrder has each index once, and after its parent's. Failed spans come first, then spans
// with links, and then the longest. So if a collector or a deadline cuts a request short, what
// arrived is still one tree, and explains the request.
func sendingOrder(ranges []outgoing) (order []int32) {
	longest := make([]int32, len(ranges))
	for i := range longest {
		longest[i] = int32(i)
	}
	slices.SortStableFunc(longest, func(i, j int32) int {
		return cmp.Compare(ranges[j].end-ranges[j].start, ranges[i].end-ranges[i].start)
	})
	var failed, linked []int32
	for _, i := range longest {
		if ranges[i].failed && len(failed) < maxSentEarly {
			failed = append(failed, i)
		}
		if ranges[i].linked && len(linked) < maxSentEarly {
			linked = append(linked, i)
		}
	}
	placed := make([]bool, len(ranges))
	for _, i := range slices.Concat(failed, linked, longest) {
		first := len(order)
		for ; !placed[i]; i = ranges[i].parent {
			placed[i], order = true, append(order, i)
		}
		slices.Reverse(order[first:])
	}
	return order
}
