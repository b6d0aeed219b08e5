// Package sdkspan sizes, copies and amends the SDK's spans, for the flight recorder and the export queue.
package sdkspan

import (
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// BareSize covers a span of the SDK's that has no text.
const BareSize = 480

// Size estimates the memory that an ended span keeps alive. It counts shared strings in
// full, so it also exceeds the span's size on the wire.
func Size(s sdktrace.ReadOnlySpan) int {
	n := QuickSize(s.Attributes(), s.Events()) + len(s.Name()) + len(s.Status().Description)
	n += attrs.StateSize(s.SpanContext().TraceState()) + attrs.StateSize(s.Parent().TraceState())
	for _, l := range s.Links() {
		n += int(unsafe.Sizeof(l)) + attrs.StateSize(l.SpanContext.TraceState()) + attrs.Size(l.Attributes)
	}
	return n
}

// QuickSize is [Size] for the parts of a span that are most often large.
func QuickSize(attributes []attribute.KeyValue, events []sdktrace.Event) int {
	n := BareSize + attrs.Size(attributes)
	for _, e := range events {
		n += int(unsafe.Sizeof(e)) + len(e.Name) + attrs.Size(e.Attributes)
	}
	return n
}
