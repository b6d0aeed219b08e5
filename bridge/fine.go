package bridge

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// rangeKey says which fine range an event on its ancestor came from.
const rangeKey = attribute.Key("rangebridge.range")

// fineSpan is the span of a range above SOT_SPAN_LEVEL. It goes by its nearest
// real ancestor's ids, and lets nothing through to that span but errors and links.
type fineSpan struct {
	span
	// ancestor is the inner span; span.Span is inert.
	ancestor trace.Span
	name     string
	// reported says that the ancestor has had an error from this range.
	reported atomic.Bool
}

// readWriteFineSpan lets users cast a fine span whenever they could cast its ancestor,
// which is what they then read.
type readWriteFineSpan struct {
	fineSpan
	sdktrace.ReadOnlySpan
}

func (s *readWriteFineSpan) SpanContext() trace.SpanContext { return s.ancestor.SpanContext() }

func newFineSpan(ancestor trace.Span) (s *fineSpan, self trace.Span) {
	if ro, ok := ancestor.(sdktrace.ReadOnlySpan); ok {
		whole := &readWriteFineSpan{fineSpan: fineSpan{ancestor: ancestor}, ReadOnlySpan: ro}
		return &whole.fineSpan, whole
	}
	s = &fineSpan{ancestor: ancestor}
	return s, s
}

func (src *source) startFine(ctx context.Context, parent trace.Span, args *startArgs) (context.Context, trace.Span) {
	ancestor := unwrapped(parent)
	s, self := newFineSpan(ancestor)
	s.name = args.name
	s.init(ctx, self, inert, src)
	if len(args.opts) > 0 {
		config := trace.NewSpanStartConfig(args.opts...)
		for _, link := range config.Links() {
			ancestor.AddLink(link)
		}
	}
	if args.label != nil {
		s.begin(ctx, args, ancestor, ancestor)
	}
	return &s.ctx, self
}

func (s *fineSpan) unwrap() trace.Span { return s.ancestor }

func (s *fineSpan) SpanContext() trace.SpanContext { return s.ancestor.SpanContext() }

func (s *fineSpan) IsRecording() bool {
	return s.span.IsRecording() || !s.rng.Ended() && s.ancestor.IsRecording()
}

// End closes the range. Observers hear of a panic, which then goes on to the ancestor's End.
func (s *fineSpan) End(opts ...trace.SpanEndOption) {
	if len(opts) > 0 {
		s.noteEndTime(opts)
	}
	if s.rng.Observed() {
		if p := recover(); p != nil {
			s.notePanic(p, opts)
			s.rng.End()
			panic(p)
		}
	}
	s.rng.End()
}

func (s *fineSpan) AddLink(link trace.Link) {
	if !s.rng.Ended() {
		s.ancestor.AddLink(link)
		s.span.AddLink(link)
	}
}

func (s *fineSpan) RecordError(err error, opts ...trace.EventOption) {
	if err == nil || s.rng.Ended() {
		return
	}
	s.reported.Store(true)
	s.span.RecordError(err, opts...)
	own := []trace.EventOption{trace.WithAttributes(rangeKey.String(s.name))}
	s.ancestor.RecordError(err, append(own, opts...)...)
}

// SetStatus leaves the ancestor's status alone, since it may handle the error.
func (s *fineSpan) SetStatus(code codes.Code, description string) {
	s.rng.Update(engine.SpanCall{Kind: engine.SetStatus, Code: code, Text: description})
	if code == codes.Error && !s.reported.Load() {
		s.RecordError(errors.New(description))
	}
}
