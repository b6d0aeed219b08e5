package sdkspan

import (
	"slices"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// Detached returns an ended span with its own copy of all its text. See [attrs.Detach].
func Detached(s sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan {
	// The SDK offers no other way to make a ReadOnlySpan.
	c := tracetest.SpanStubFromReadOnlySpan(s)
	c.Name, c.Status.Description = strings.Clone(c.Name), strings.Clone(c.Status.Description)
	c.SpanContext, c.Parent = attrs.DetachedContext(c.SpanContext), attrs.DetachedContext(c.Parent)
	c.Attributes, c.Events, c.Links = attrs.Detached(c.Attributes), slices.Clone(c.Events), slices.Clone(c.Links)
	for i := range c.Events {
		e := &c.Events[i]
		e.Name, e.Attributes = strings.Clone(e.Name), attrs.Detached(e.Attributes)
	}
	for i := range c.Links {
		l := &c.Links[i]
		l.SpanContext, l.Attributes = attrs.DetachedContext(l.SpanContext), attrs.Detached(l.Attributes)
	}
	return c.Snapshot()
}

// Stripped returns an ended span without its attributes, events and links, which it counts as dropped.
func Stripped(s sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan {
	c := tracetest.SpanStubFromReadOnlySpan(s)
	c.DroppedAttributes += len(c.Attributes)
	c.DroppedEvents += len(c.Events)
	c.DroppedLinks += len(c.Links)
	c.Attributes, c.Events, c.Links, c.Status.Description = nil, nil, nil, ""
	return Detached(c.Snapshot())
}
