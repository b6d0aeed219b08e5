package bridge

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// inert is the span of a guard that is off.
var inert trace.Span = &inertSpan{}

type inertSpan struct{ noop.Span }

// End spares the copy of the embedded span that the promoted method would make.
func (*inertSpan) End(...trace.SpanEndOption) {}

// wrapper is a span of ours.
type wrapper interface {
	// unwrap returns the span that children should have as their parent.
	unwrap() trace.Span
}

// everWrapped is false for as long as no context can hold a wrapper.
var everWrapped atomic.Bool

// span is an inner span and its range. It holds its own context, so that the
// two are one allocation.
type span struct {
	trace.Span
	src *source
	rng engine.Range
	ctx rangeContext
	// live is false for a span that has no range.
	live bool
}

// readWriteSpan lets users cast our span whenever they could cast the SDK's.
type readWriteSpan struct {
	span
	sdktrace.ReadOnlySpan
}

func wrap(ctx context.Context, inner trace.Span, src *source) *span {
	if ro, ok := inner.(sdktrace.ReadOnlySpan); ok {
		s := &readWriteSpan{ReadOnlySpan: ro}
		return s.init(ctx, s, inner, src)
	}
	s := &span{}
	return s.init(ctx, s, inner, src)
}

// init takes self, the outermost type that s is part of.
func (s *span) init(ctx context.Context, self, inner trace.Span, src *source) *span {
	if !everWrapped.Load() {
		everWrapped.Store(true)
	}
	s.Span, s.src = inner, src
	s.ctx = rangeContext{Context: ctx, span: self, rng: &s.rng}
	return s
}

func (s *span) begin(parentCtx context.Context, req *request, ids payload.IDs) {
	s.rng.Event = engine.Event{Label: req.label, Site: req.site, IDs: ids}
	if s.src.mirror != nil {
		s.rng.Owner = s.src.mirror.owner
	}
	if s.live = true; len(req.opts) == 0 {
		engine.Default.Begin(parentCtx, &s.rng)
		return
	}
	config := trace.NewSpanStartConfig(req.opts...)
	// A span with a start time of its own describes the past, and a range cannot.
	if s.live = config.Timestamp().IsZero(); s.live {
		engine.Default.Begin(parentCtx, &s.rng)
		s.rng.Annotate(config.Attributes())
	}
	for _, link := range config.Links() {
		s.markLink(link)
	}
}

func (s *span) unwrap() trace.Span { return s.Span }

func (s *span) End(opts ...trace.SpanEndOption) {
	if !s.rng.End() {
		return
	}
	// The SDK records a panic by recovering it, which works only in the very
	// function that was deferred. So catch it here and raise it again for the SDK.
	if s.Span.IsRecording() {
		if p := recover(); p != nil {
			defer s.Span.End(opts...)
			panic(p)
		}
	}
	s.Span.End(opts...)
}

// IsRecording is true while the range is open, sampled or not. otelgrpc ends only
// spans that are recording, and a no-op tracer hands out a parent that is not as
// its own span, to be ended early.
func (s *span) IsRecording() bool { return s.live && !s.rng.Ended() || s.Span.IsRecording() }

func (s *span) TracerProvider() trace.TracerProvider { return s.src.provider }

func (s *span) SetAttributes(attrs ...attribute.KeyValue) {
	s.Span.SetAttributes(attrs...)
	s.rng.Annotate(attrs)
}

func (s *span) AddEvent(name string, opts ...trace.EventOption) {
	s.Span.AddEvent(name, opts...)
	if !alreadyMarked(opts) {
		s.mark(name, payload.IDs{})
	}
}

func (s *span) RecordError(err error, opts ...trace.EventOption) {
	s.Span.RecordError(err, opts...)
	if err != nil {
		s.mark(payload.MarkError, payload.IDs{})
	}
}

func (s *span) AddLink(link trace.Link) {
	s.Span.AddLink(link)
	s.markLink(link)
}

func (s *span) SetName(name string) {
	s.Span.SetName(name)
	s.mark(payload.MarkRenamed+name, payload.IDs{})
}

func (s *span) markLink(link trace.Link) {
	if link.SpanContext.IsValid() {
		s.mark(payload.MarkLink, payload.IDsOf(link.SpanContext))
	}
}

func (s *span) mark(name string, link payload.IDs) {
	if e := engine.Default; s.live && !s.rng.Ended() && e.Listening() {
		m := engine.Mark{Event: s.rng.Event, Link: link}
		m.Label = e.Label(m.Label.Domain, name)
		e.Mark(&s.ctx, &m)
	}
}

// under adds the parent to a new span's ids.
func under(ids, parent payload.IDs) payload.IDs {
	if ids.Valid() && parent.Trace == ids.Trace {
		// A no-op tracer passes its parent's ids along.
		if ids.Borrowed = parent.Span == ids.Span; !ids.Borrowed {
			ids.Parent = parent.Span
		}
	}
	return ids
}
