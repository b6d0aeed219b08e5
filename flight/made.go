package flight

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// madeSpan is a span that the recorder makes: for a region, a fine range, a GC pause or a
// snapshot. It is started through the request's provider, with the request's context, so the
// user's samplers and processors apply to it.
type madeSpan struct {
	ctx    context.Context
	outlet *outlet
	// tracer is nil for that of the domain.
	tracer trace.Tracer
	domain string
	// Its parent is above or, if that is nil, the span with these ids.
	above   *madeSpan
	parent  trace.SpanContext
	name    string
	start   time.Time
	options []trace.SpanStartOption

	once sync.Once
	// span is nil if it was dropped.
	span trace.Span
}

// madeParent is the parent in the context of a made span, by which our sampler and processor know it.
type madeParent struct {
	noop.Span
	ids trace.SpanContext
}

func (p madeParent) SpanContext() trace.SpanContext { return p.ids }

var markedUnsampled = trace.WithAttributes(keep.Unsampled)

// started starts the span and its ancestors, once. It returns nil if a sampler dropped any of them. Hold no lock.
func (m *madeSpan) started() trace.Span {
	m.once.Do(func() {
		parent := m.parent
		if m.above != nil {
			span := m.above.started()
			if span == nil {
				return
			}
			parent = span.SpanContext()
		}
		ctx := trace.ContextWithSpan(context.WithoutCancel(m.ctx), madeParent{ids: parent})
		options := slices.Concat([]trace.SpanStartOption{markedUnsampled, trace.WithTimestamp(m.start)}, m.options)
		protectSpan(func() {
			tracer := m.tracer
			if tracer == nil {
				tracer = m.outlet.tracer(m.domain)
			}
			if _, span := tracer.Start(ctx, m.name, options...); span.IsRecording() {
				m.span = span
			}
		})
	})
	return m.span
}

// discard ends, as unsampled, a span that will not be sent.
func (m *madeSpan) discard() {
	m.once.Do(func() {})
	if m.span != nil {
		protect(func() { m.span.End() })
	}
}

// protectSpan is [protect] for work on one span of a kept request.
func protectSpan(work func()) {
	if !protect(work) {
		diag.Flight.DroppedRanges.Add(1)
	}
}

// ending is the made span that the sender is ending, and what it gains on its way out.
type ending struct {
	key     spanKey
	reasons []attribute.KeyValue
	links   []sdktrace.Link
}

// endMade sends a made span. say, if not nil, first makes calls on it.
func (s *sender) endMade(m *madeSpan, at time.Time, gains ending, say func(trace.Span)) {
	if m.outlet.stopped.Err() != nil {
		m.discard()
		return
	}
	span := m.started()
	if span == nil {
		return
	}
	gains.key = keyOf(span.SpanContext())
	s.ending.Store(&gains)
	defer s.ending.Store(nil)
	protectSpan(func() {
		if say != nil {
			say(span)
		}
		span.End(trace.WithTimestamp(at))
	})
}

// madeFor returns the span of a range that has none. It may not be started yet.
func (r *request) madeFor(i int32) *madeSpan {
	n := r.tree.At(i)
	if n.Value.notes != nil && n.Value.notes.made != nil {
		return n.Value.notes.made
	}
	m := r.newMade(n)
	if above := r.tree.At(n.Parent()).Value.held; above != nil {
		m.outlet, m.parent = above.outlet, above.spanContext()
	} else {
		m.above = r.madeFor(n.Parent())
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
		ctx: r.ctx, outlet: r.outlet, domain: e.label.Domain.Name, name: e.label.Text, start: r.origin.Add(n.Start), options: e.notes.options,
	}
	return e.notes.made
}

// setSpanlessRoot makes a range with no span the root. If it is in no trace, its span begins one.
func (r *request) setSpanlessRoot(e *engine.Event, said *notes) {
	root := r.root()
	root.Value = entry{label: e.Label, notes: said, span: e.IDs.Span}
	if said != nil {
		r.overdraw(said.bytes)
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
