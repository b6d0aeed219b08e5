package flight

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// madeSpan is a span that the recorder makes: for a region, a fine range, a GC pause or a
// snapshot. It is started through the request's provider, with the context that its range began in, so the
// user's samplers and processors apply to it.
type madeSpan struct {
	// rootCtx stands in for a ctx that is not [lasting]. It may be nil. Once m is shared, contexts guards both.
	ctx, rootCtx context.Context
	contexts     sync.Mutex
	outlet       *outlet
	// tracer is nil for that of the domain.
	tracer trace.Tracer
	domain string
	// Its parent is above or, if that is nil, the span with these ids.
	above   *madeSpan
	parent  trace.SpanContext
	name    string
	start   time.Time
	options []trace.SpanStartOption
	// site is set for an inferred span.
	site *why.Site

	starting, ending sync.Once
	// claimed says that it has been started, or discarded before that.
	claimed atomic.Bool
	// span is nil if it was dropped.
	span trace.Span
	// end is set with span. It outlives m if a processor in front withholds it.
	end *awaitedEnd
	// taken says that [madeSpan.take] has been called.
	taken atomic.Bool
}

// madeParent is the parent in the context of a made span, by which our sampler and processor know it.
type madeParent struct {
	noop.Span
	ids trace.SpanContext
	end *awaitedEnd
}

func (p madeParent) SpanContext() trace.SpanContext { return p.ids }

var markedUnsampled = trace.WithAttributes(keep.Unsampled)

// started starts the span and its ancestors, once. It returns nil if a sampler dropped any of them. Hold no lock.
func (m *madeSpan) started() trace.Span {
	m.starting.Do(func() {
		if m.claimed.Swap(true) {
			return
		}
		parent := m.parent
		if m.above != nil {
			span := m.above.started()
			if span == nil {
				return
			}
			parent = span.SpanContext()
		}
		m.end = &awaitedEnd{}
		m.contexts.Lock()
		ctx := trace.ContextWithSpan(context.WithoutCancel(lasting(m.ctx, m.rootCtx)), madeParent{ids: parent, end: m.end})
		m.contexts.Unlock()
		options := slices.Concat([]trace.SpanStartOption{markedUnsampled, trace.WithTimestamp(m.start)}, m.options)
		if m.site != nil {
			options = append(options, attributesOf(m.site))
		}
		recoverSpanPanic(func() {
			tracer := m.tracer
			if tracer == nil {
				tracer = m.outlet.tracer(m.domain)
			}
			now := time.Now()
			m.outlet.starting.Store(&now)
			defer m.outlet.starting.CompareAndSwap(&now, nil)
			if _, span := tracer.Start(ctx, m.name, options...); span.IsRecording() {
				m.span = span
			}
		})
	})
	return m.span
}

// dropContexts keeps only the baggage of its context.
func (m *madeSpan) dropContexts() {
	m.contexts.Lock()
	defer m.contexts.Unlock()
	m.ctx, m.rootCtx = withBaggageOf(context.Background(), m.ctx, m.rootCtx), nil
}

// finish calls replay, which may be nil, and ends the span, both only once. Our processors do not pass that
// end on: finish returns what each of them has been given. Hold no lock.
func (m *madeSpan) finish(at time.Time, replay func(trace.Span)) []endedSpan {
	span := m.started()
	if span == nil {
		return nil
	}
	m.ending.Do(func() {
		m.outlet.recorder.await(keyOf(span.SpanContext()), m.end, func() {
			recoverSpanPanic(func() {
				if replay != nil {
					replay(span)
				}
				span.End(trace.WithTimestamp(at))
			})
		})
	})
	return m.end.soFar()
}

// wasIgnored reports whether a span that is finished reached no processor, as its provider was shutting down.
func (m *madeSpan) wasIgnored() bool {
	return m.span != nil && len(m.end.soFar()) == 0 && m.outlet.ignoresSpans()
}

// take is [madeSpan.finish] for the one caller that passes the spans on. Any later one gets none. kept is nil
// if they are to go as they are.
func (m *madeSpan) take(at time.Time, replay func(trace.Span), kept *additions) []endedSpan {
	if m.finish(at, replay); m.taken.Swap(true) || m.span == nil {
		return nil
	}
	return m.end.take(kept)
}

// discard is for a span that will not be sent. If that was started, it is ended as it is. Hold no lock.
func (m *madeSpan) discard() {
	if m.claimed.Swap(true) && !m.taken.Load() && !m.outlet.runErrand(m.endUnsent) {
		background.Go(m.endUnsent)
	}
}

func (m *madeSpan) endUnsent() {
	for _, e := range m.take(m.start, nil, nil) {
		recoverPanic(func() { e.to.sendUnchanged(e.span) })
	}
}

// recoverSpanPanic is [recoverPanic], and also counts the span as dropped if work panics.
func recoverSpanPanic(work func()) {
	if !recoverPanic(work) {
		diag.Flight.DroppedRanges.Add(1)
	}
}

// madeFor returns the made span of a region or a fine range, and creates it if need be. It does not start it.
func (r *request) madeFor(i int32) *madeSpan {
	n := r.tree.At(i)
	if n.Value.notes != nil && n.Value.notes.made != nil {
		return n.Value.notes.made
	}
	return r.putUnder(n.Parent(), r.newMade(n))
}

// putUnder makes a range the parent of m, and returns m.
func (r *request) putUnder(i int32, m *madeSpan) *madeSpan {
	m.rootCtx = r.ctx
	if above := r.tree.At(i).Value.held; above != nil {
		m.outlet, m.parent = above.outlet, above.spanContext()
	} else {
		m.above = r.madeFor(i)
		m.outlet = m.above.outlet
	}
	return m
}

// newMade gives a node its made span, with no parent yet.
func (r *request) newMade(n *node) *madeSpan {
	e := &n.Value
	if e.notes == nil {
		e.notes = &notes{}
	}
	e.notes.made = &madeSpan{
		ctx: e.ctx, outlet: r.outlet, domain: e.label.Domain.Name, name: e.label.Text, start: r.origin.Add(n.Start), options: e.notes.options,
	}
	return e.notes.made
}

// setSpanlessRoot makes a range with no span the root. If it is in no trace, its span begins one.
func (r *request) setSpanlessRoot(e *engine.Event, noted *notes) {
	root := r.root()
	root.Value = entry{label: e.Label, notes: noted, span: e.IDs.Span, ctx: r.ctx, goroutine: goroutine.CurrentHandle()}
	if noted != nil {
		r.chargeAnyway(noted.bytes)
	}
	r.newMade(root).parent = spanContextOf(spanKey{e.IDs.Trace, e.IDs.Span}, e.IDs.Sampled)
}

func spanContextOf(key spanKey, sampled bool) trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: key.trace, SpanID: key.span, TraceFlags: trace.TraceFlags(0).WithSampled(sampled)})
}

func (h *heldSpan) spanContext() trace.SpanContext {
	if h.span != nil {
		return h.span.SpanContext()
	}
	return spanContextOf(h.key, h.sampled)
}
