package bridge

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/names"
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

// unwrapped returns the span that the children of s should have as their parent.
func unwrapped(s trace.Span) trace.Span {
	if w, ok := s.(wrapper); ok {
		return w.unwrap()
	}
	return s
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
	// renamed is the last name that SetName gave, if any.
	renamed atomic.Pointer[string]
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
	s.ctx = rangeContext{Context: ctx, span: self}
	return s
}

// begin opens the span's range. It goes by the ids of own, and parent is the span in ctx.
func (s *span) begin(ctx context.Context, args *startArgs, own, parent trace.Span) {
	var start engine.SpanStart
	r := &s.rng
	r.Label, r.Site, r.Owner = args.label, args.site, args.owner
	r.IDs.Set(own.SpanContext())
	if engine.UnderRun {
		s.prepareForCrash(args.name, own)
	}

	// The first two cases spare most spans a look-up or two, and a copy of the parent's ids.
	var above *engine.Range
	c, _ := ctx.(*rangeContext)
	switch {
	case c != nil && c.rng != nil && c.rng.IDs.HasOwnSpan():
		above, r.Track = c.rng, c.rng.Track
		r.IDs.SetParent(above.IDs.Trace, above.IDs.Span)
	case isAbsent(parent) && s.Span != inert: // a fine range may be inside another that has no span
		r.Track = engine.TrackIn(ctx)
	default:
		sc := parent.SpanContext()
		above, r.Track = engine.RangeOf(ctx, parent), engine.TrackIn(ctx)
		r.IDs.SetParent(sc.TraceID(), sc.SpanID())
	}
	if above != nil && above.IDs.Valid() && above.IDs.Trace != r.IDs.Trace {
		above = nil
	}
	if len(args.opts) > 0 && (s.Span == inert || engine.Default.SoleSDKObserver() == nil) {
		start.Config = trace.NewSpanStartConfig(args.opts...)
		if start.Config.NewRoot() {
			above = nil
		}
		if !start.Config.Timestamp().IsZero() {
			r.Site = &spanOnly // it describes the past, and a range cannot
		}
	}

	s.ctx.rng = r
	start.Name, start.Span, start.Members = args.name, s.Span, args.members
	start.Given, start.Context = ctx, s.ctx.Context
	engine.Default.Begin(r, above, &start)
	s.ctx.Context = start.Context
	for _, link := range start.Config.Links() {
		s.markLink(link)
	}
}

func (s *span) unwrap() trace.Span { return s.Span }

// EngineRange implements [engine.RangeSpan].
func (s *span) EngineRange() *engine.Range { return s.ctx.rng }

// End closes the range, and then the inner span.
func (s *span) End(opts ...trace.SpanEndOption) {
	// The SDK records a panic by recovering it, which works only in the very
	// function that was deferred. So catch it here and raise it again for the SDK.
	if s.rng.Observed() || s.isShown() || s.Span.IsRecording() {
		if p := recover(); p != nil {
			s.notePanic(p, opts)
			s.markFailure()
			if s.rng.End() {
				defer s.Span.End(opts...)
			}
			panic(p)
		}
	}
	if s.rng.End() {
		s.Span.End(opts...)
	}
}

// IsRecording is true while the range is open, sampled or not. otelgrpc ends only
// spans that are recording, and a no-op tracer hands out a parent that is not as
// its own span, to be ended early.
func (s *span) IsRecording() bool { return s.isShown() || s.rng.Observed() || s.Span.IsRecording() }

// isShown reports whether the span has an open range that tools and windows may show.
func (s *span) isShown() bool { return s.ctx.rng != nil && !s.rng.Site.SpanOnly && !s.rng.Ended() }

func (s *span) TracerProvider() trace.TracerProvider { return s.src.provider }

func (s *span) SetAttributes(attrs ...attribute.KeyValue) {
	s.Span.SetAttributes(attrs...)
	s.rng.Update(engine.SpanCall{Kind: engine.SetAttributes, Attributes: attrs})
}

func (s *span) SetStatus(code codes.Code, description string) {
	s.Span.SetStatus(code, description)
	s.rng.Update(engine.SpanCall{Kind: engine.SetStatus, Code: code, Text: description})
	if code == codes.Error {
		s.markFailure()
	}
}

func (s *span) AddEvent(name string, opts ...trace.EventOption) {
	s.Span.AddEvent(name, opts...)
	s.noteEvent(name, opts)
	if !alreadyMarked(opts) {
		s.mark(engine.Default.MarkLabel, name, payload.IDs{})
	}
}

func (s *span) RecordError(err error, opts ...trace.EventOption) {
	s.Span.RecordError(err, opts...)
	if err != nil {
		s.noteError(err, opts)
		s.rng.NoteErrorMark()
		s.mark(engine.Default.FixedLabel, payload.MarkError, payload.IDs{})
	}
}

func (s *span) AddLink(link trace.Link) {
	s.Span.AddLink(link)
	s.rng.Update(engine.SpanCall{Kind: engine.AddLink, Link: link.SpanContext, Attributes: link.Attributes})
	s.markLink(link)
}

func (s *span) SetName(name string) {
	s.Span.SetName(name)
	s.rng.Update(engine.SpanCall{Kind: engine.SetName, Text: name})
	if !s.isShown() || !engine.Default.WantsMarks() {
		return
	}
	clean, before := names.Clean(name), s.rng.Label.Text
	if last := s.renamed.Swap(&clean); last != nil {
		before = *last
	}
	if clean == before {
		return
	}
	if s.Span == inert {
		name = clean + payload.RenamedFrom + s.rng.Label.Text
	}
	s.mark(engine.Default.MarkLabel, payload.MarkRenamed+name, payload.IDs{})
}

// markFailure leaves a mark for an error status or a panic, unless an error has left one.
func (s *span) markFailure() {
	if s.isShown() && s.rng.NoteErrorMark() {
		s.mark(engine.Default.FixedLabel, payload.MarkError, payload.IDs{})
	}
}

func (s *span) markLink(link trace.Link) {
	if link.SpanContext.IsValid() {
		s.mark(engine.Default.FixedLabel, payload.MarkLink, payload.IDsOf(link.SpanContext))
	}
}

// mark leaves a mark in the span's range. label picks the table for its name.
func (s *span) mark(label func(*engine.Domain, string) *engine.Label, name string, link payload.IDs) {
	if s.isShown() && engine.Default.WantsMarks() {
		m := engine.Mark{Event: s.rng.Event, Link: link}
		m.Label = label(m.Label.Domain, name)
		engine.Default.Mark(&s.rng, &m)
	}
}
