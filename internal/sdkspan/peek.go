package sdkspan

import (
	"bytes"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Peek returns a span that another goroutine may be using, in a form that is safe to read.
//
// The SDK hands out its own list of attributes, and rewrites it in place as the span ends, or
// when it is full. A copy that overlapped such a write may hold half of a string. So a copy is
// used only if it has the same bytes as the next, and a list that is never still is left out.
func Peek(live sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan {
	last := racyCopy(live.Attributes())
	for range 3 {
		next := racyCopy(live.Attributes())
		if bytes.Equal(bytesOf(last), bytesOf(next)) {
			return withAttributes{live, next}
		}
		last = next
	}
	return withAttributes{live, nil}
}

// racyCopy follows no pointer in the list, so a write that it overlaps does no harm.
//
//go:norace
//go:noinline
func racyCopy(list []attribute.KeyValue) []attribute.KeyValue {
	copied := make([]attribute.KeyValue, len(list))
	for i := range list { //nolint:staticcheck // the race detector sees into copy
		copied[i] = list[i]
	}
	return copied
}

func bytesOf(list []attribute.KeyValue) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), uintptr(len(list))*unsafe.Sizeof(attribute.KeyValue{}))
}

type withAttributes struct {
	sdktrace.ReadOnlySpan
	attributes []attribute.KeyValue
}

func (w withAttributes) Attributes() []attribute.KeyValue { return w.attributes }
