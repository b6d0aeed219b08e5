package bridge

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// Mark notes an instant, as an event on the span in ctx and as a native mark
// with that span's ids. It has no level, and needs no span.
func Mark(ctx context.Context, name string, attrs ...attribute.KeyValue) {
	ctx = orBackground(ctx)
	span := trace.SpanFromContext(ctx)
	if span.IsRecording() {
		span.AddEvent(names.Clean(name), marked{trace.WithAttributes(attrs...)})
	}
	e := engine.Default
	if !e.WantsMarks() {
		return
	}
	m := engine.Mark{Event: engine.Event{Site: &ordinary, IDs: payload.IDsOf(span.SpanContext())}}
	domain, in := e.Domain(""), engine.RangeOf(ctx, span)
	if in != nil && in.IDs.Span == m.IDs.Span {
		m.Event, domain = in.Event, in.Label.Domain
	}
	m.Label = e.MarkLabel(domain, name)
	e.Mark(in, &m)
}

// marked tells a span of ours, however deeply wrapped, that an event has its mark.
type marked struct{ trace.EventOption }

func alreadyMarked(opts []trace.EventOption) bool {
	return slices.ContainsFunc(opts, func(opt trace.EventOption) bool {
		_, ok := opt.(marked)
		return ok
	})
}
