// Package sdkspan sizes, copies and amends the SDK's spans, for the flight recorder and the export queue.
package sdkspan

import (
	"unsafe"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// BareSize covers a span of the SDK's that has no text.
const BareSize = 480

// Size estimates the memory that an ended span keeps alive. It counts shared strings in
// full, so it also exceeds the span's size on the wire.
func Size(s sdktrace.ReadOnlySpan) int {
	n := BareSize + len(s.Name()) + len(s.Status().Description) + attrs.Size(s.Attributes())
	n += attrs.StateSize(s.SpanContext().TraceState()) + attrs.StateSize(s.Parent().TraceState())
	for _, e := range s.Events() {
		n += int(unsafe.Sizeof(e)) + len(e.Name) + attrs.Size(e.Attributes)
	}
	for _, l := range s.Links() {
		n += int(unsafe.Sizeof(l)) + attrs.StateSize(l.SpanContext.TraceState()) + attrs.Size(l.Attributes)
	}
	return n
}
