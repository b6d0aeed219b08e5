package sdkspan

import (
	"bytes"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Peek returns a span that another goroutine may be using, in a form that is safe to read. Keep
// the span's processors from reading it meanwhile, should it end.
//
// The SDK hands out its own list of attributes, and rewrites it in place each time that it is asked
// for, as the span ends, and when it is full. A copy that overlapped such a write may hold half of a
// string. So a copy is used only if it has the same bytes as the next. The list is left out if it
// is never still, or if the span has ended, as the processors then share it.
func Peek(live sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan {
	var last []attribute.KeyValue
	for try := 0; try < 4 && live.EndTime().IsZero(); try++ {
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
