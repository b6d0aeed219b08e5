package flight

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// heldSpan is a span of the SDK's, as one processor has it.
type heldSpan struct {
	key         spanKey
	nextInIndex *heldSpan
	// place is where it began.
	place
	outlet *outlet
	// hasRegions says that a range with no span has begun directly under it.
	hasRegions atomic.Bool
	// starting is true while the OnStart of its processor's next runs.
	starting atomic.Bool
	sampled  bool
	// isHop says that it serves a call that came through a propagator.
	isHop bool

	// The request's lock guards the rest.

	state spanState
	// detached says that span is a copy, which shares no text with the program.
	detached bool
	bytes    int
	// span is the live span while it is open, and then the ended one. It may be nil: see [request.dropReferences].
	span sdktrace.ReadOnlySpan
	// twin is the same span, as a further processor of its provider has it.
	twin         *heldSpan
	nextReleased *heldSpan
}

type spanState uint8

const (
	spanOpen spanState = iota
	// spanWithheld has ended, and a processor in front of ours has not passed that on.
	spanWithheld
	// spanWaiting has ended, and next has not been told.
	spanWaiting
	// spanDone has been given to next, or never will be.
	spanDone
)

// hold puts a span that has just started into its request. It returns nil if it does not.
func (p *processor) hold(ctx context.Context, s sdktrace.ReadWriteSpan) *heldSpan {
	sc := s.SpanContext()
	key, sampled := keyOf(sc), sc.IsSampled()
	if !sampled && !wiring.anyAsked.Load() {
		return nil // the program's own sampler recorded it, and has the last word
	}
	o, start := p.outletOf(s.TracerProvider()), s.StartTime()
	if process.several.Load() {
		if first := spanIndex.find(key); first != nil {
			return first.addTwin(o, s)
		}
	}
	var at place
	var above *node
	parentSC := s.Parent()
	if id := parentSC.SpanID(); id != (trace.SpanID{}) {
		if parent := spanIndex.find(spanKey{key.trace, id}); parent != nil {
			at, above = parent.innermost(ctx).lock()
		}
	}
	isHop := parentSC.IsRemote() && s.SpanKind() == trace.SpanKindServer

	var h *heldSpan
	g := goroutine.CurrentHandle()
	noteSpanOn(g, &key.trace)
	r := at.request
	if r != nil && r.stage == running {
		ref, n := r.add(orRoot(at.ref, above), start.Sub(r.origin), openSpanBytes, sampled)
		if n == nil {
			r.unlock()
			return nil
		}
		h = &heldSpan{place: place{r, ref}}
		r.makeOrdinary()
		n.Value = entry{held: h, span: key.span, ctx: ctx, goroutine: g}
	} else {
		if r = beginAfter(ctx, at, o, s.Name(), start); r == nil {
			return nil
		}
		h, r.caller = &r.firstSpan, allowanceOf(s, parentSC)
		h.request, r.root().Value = r, entry{held: h, span: key.span, ctx: ctx, goroutine: g}
	}
	h.key, h.outlet, h.span = key, o, s
	h.sampled, h.isHop, h.bytes = sampled, isHop, openSpanBytes
	spanIndex.add(h)
	r.unlock()
	return h
}

// innermost returns the place of the region or fine range under h in which a span is starting, or else h's own.
func (h *heldSpan) innermost(ctx context.Context) place {
	if h.hasRegions.Load() {
		if p, _ := placeOf(engine.Spanless(ctx, h.key.span).StateOf(&theObserver)); p.request != nil {
			return p
		}
	}
	return h.place
}

// orRoot returns the index of a parent or, if that has ended and was dropped, of the root.
func orRoot(ref tree.Ref, n *node) int32 {
	if n == nil {
		return tree.Root
	}
	return ref.Index
}

// addTwin adds o's copy of a span that another processor holds already. It returns nil if o is to hold none.
func (h *heldSpan) addTwin(o *outlet, s sdktrace.ReadWriteSpan) *heldSpan {
	at, n := h.lock()
	defer at.request.unlock()
	if n == nil || n.Ended() || h.outlet.provider != o.provider { // an id generator has repeated itself
		return nil
	}
	for other := range h.copies {
		if other.outlet.processor == o.processor || other.starting.Load() { // then o's processor is behind that one
			return nil
		}
	}
	if !at.request.charge(openSpanBytes) {
		return nil
	}
	h.twin = &heldSpan{key: h.key, outlet: o, sampled: h.sampled, span: s, bytes: openSpanBytes, twin: h.twin}
	return h.twin
}

// copies yields h and its twins.
func (h *heldSpan) copies(yield func(*heldSpan) bool) {
	for h != nil && yield(h) {
		h = h.twin
	}
}

func (h *heldSpan) copyFor(p *processor) *heldSpan {
	for h != nil && h.outlet.processor != p {
		h = h.twin
	}
	return h
}

// isAwaited reports whether any processor has yet to see the span end.
func (h *heldSpan) isAwaited() bool {
	for ; h != nil; h = h.twin {
		if h.state == spanOpen && h.outlet.stopped.Err() == nil {
			return true
		}
	}
	return false
}

// end stores the span as it has ended. It reports whether the request has taken it; if not, the caller passes
// it on.
func (h *heldSpan) end(p *processor, s sdktrace.ReadOnlySpan) (taken bool) {
	events := s.Events()
	failed, endTime := hasFailed(s.Status(), events), s.EndTime()
	at, n := h.lock()
	r, own := at.request, h.copyFor(p)
	if n == nil || own == nil || own.state != spanOpen && own.state != spanWithheld {
		r.unlock()
		return false
	}
	r.checkGoroutine(at.ref, n)
	if failed {
		n.Failed = true
		r.mark(&r.failed)
	}
	if own.state == spanWithheld {
		return r.endLate(at.ref, own, s)
	}
	// A sampled span leaves at once, except for a root, which may gain the verdict.
	own.span, own.state, own.detached = s, spanWaiting, false
	if taken = !own.sampled || at.ref.Index == tree.Root; !taken {
		own.state = spanDone
	}
	size := 0
	if at.ref.Index != tree.Root { // which takes room only if it is kept
		size = heldBytes + sdkspan.QuickSize(s.Attributes(), events)
	}
	r.spanEnded(at.ref, own, endTime, size)
	return taken
}

// spanEnded ends the span's range once every processor has seen it end, and charges for it. It unlocks the
// request.
func (r *request) spanEnded(ref tree.Ref, own *heldSpan, at time.Time, size int) {
	last := !r.tree.At(ref.Index).Value.held.isAwaited()
	if ref.Index == tree.Root {
		if last {
			r.endRoot(at.Sub(r.origin))
		} else {
			r.unlock()
		}
		return
	}
	defer r.unlock()
	if last {
		r.tree.End(ref.Index, at.Sub(r.origin))
	}
	if own.span != nil {
		// Most spans are gone before it is worth measuring them in full, or copying their text.
		if r.isOld || r.tree.Len() > sharedSpans {
			r.detach(ref, own)
		} else {
			r.chargeEnded(ref, own, size)
		}
	}
	r.trim()
}

// hasFailed reports whether a span that is ending has the status Error, or a panic is passing through it.
func hasFailed(status sdktrace.Status, events []sdktrace.Event) bool {
	if status.Code == codes.Error {
		return !isCancellation(status.Description)
	}
	// The SDK records a panic as it does any error, and sets no status.
	return len(events) > 0 && events[len(events)-1].Name == "exception" && isPanicking()
}

// isCancellation reports whether an error's text is that of context.Canceled, wrapped or not,
// and of nothing else. A client that hangs up is no failure of the server's.
func isCancellation(text string) bool {
	return strings.HasSuffix(text, context.Canceled.Error()) && !strings.Contains(text, "\n")
}

func isPanicking() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, extra := frames.Next(); frame.Function == "runtime.gopanic" || !extra {
			return frame.Function == "runtime.gopanic"
		}
	}
}
