package spanqueue

import (
	"unsafe"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// snapshotBytes covers the SDK's snapshot of a span and its place in an export.
const snapshotBytes = 480

// sizeOf estimates the memory that a span takes when it is unpacked. It counts shared
// strings in full, so it also exceeds the span's size on the wire.
func sizeOf(s sdktrace.ReadOnlySpan) int {
	n := snapshotBytes + len(s.Name()) + len(s.Status().Description) + attrs.Size(s.Attributes())
	n += attrs.StateSize(s.SpanContext().TraceState()) + attrs.StateSize(s.Parent().TraceState())
	for _, e := range s.Events() {
		n += int(unsafe.Sizeof(e)) + len(e.Name) + attrs.Size(e.Attributes)
	}
	for _, l := range s.Links() {
		n += int(unsafe.Sizeof(l)) + attrs.StateSize(l.SpanContext.TraceState()) + attrs.Size(l.Attributes)
	}
	return n
}
