package bridge

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/payload"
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
	failed   atomic.Bool
}

func (src *source) startFine(ctx context.Context, parent trace.Span, req *request) (context.Context, trace.Span) {
	s := &fineSpan{ancestor: parent, name: req.name}
	if w, ok := parent.(wrapper); ok {
		s.ancestor = w.unwrap()
	}
	s.init(ctx, s, inert, src)
	if len(req.opts) > 0 {
		config := trace.NewSpanStartConfig(req.opts...)
		for _, link := range config.Links() {
			s.ancestor.AddLink(link)
		}
	}
	if req.label != nil {
		ids := payload.IDsOf(s.ancestor.SpanContext())
		s.begin(ctx, req, under(ids, ids))
	}
	return &s.ctx, s
}

func (s *fineSpan) unwrap() trace.Span { return s.ancestor }

func (s *fineSpan) SpanContext() trace.SpanContext { return s.ancestor.SpanContext() }

func (s *fineSpan) IsRecording() bool { return !s.rng.Ended() && (s.live || s.ancestor.IsRecording()) }

// End does not look for a panic: that goes on to the ancestor's own End.
func (s *fineSpan) End(...trace.SpanEndOption) { s.rng.End() }

func (s *fineSpan) AddLink(link trace.Link) {
	if !s.rng.Ended() {
		s.ancestor.AddLink(link)
		s.markLink(link)
	}
}

func (s *fineSpan) RecordError(err error, opts ...trace.EventOption) {
	if err == nil || s.rng.Ended() {
		return
	}
	s.failed.Store(true)
	s.span.RecordError(err)
	own := []trace.EventOption{trace.WithAttributes(rangeKey.String(s.name))}
	s.ancestor.RecordError(err, append(own, opts...)...)
}

// SetStatus leaves the ancestor's status alone, since it may handle the error.
func (s *fineSpan) SetStatus(code codes.Code, description string) {
	if code == codes.Error && !s.failed.Load() {
		s.RecordError(errors.New(description))
	}
}
