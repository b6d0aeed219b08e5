package spanqueue

import (
	"slices"
	"time"
	"unsafe"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/export/spanpack"
)

// batch is the spans of one export. A lane's newest batch grows until it is full or taken.
type batch struct {
	spans   []packedSpan
	origins []spanpack.Origin
	// unpackedBytes is the sum of sdkspan.Size for the spans.
	unpackedBytes int
	// spanBytes is the heap that the spans' data takes.
	spanBytes int
	due       time.Time // zero for at once
	taken     bool
	done      chan struct{} // closed when each span is delivered or counted as lost
}

type packedSpan struct {
	data   []byte
	origin int // an index into its batch's origins
}

func (b *batch) add(data []byte, origin spanpack.Origin, unpackedBytes int) {
	i := slices.Index(b.origins, origin)
	if i < 0 {
		i, b.origins = len(b.origins), append(b.origins, origin)
	}
	b.spans = append(b.spans, packedSpan{data, i})
	b.spanBytes += cap(data)
	b.unpackedBytes += unpackedBytes
}

// heldBytes is the heap that b takes. The capacity of a slice that append made is all that was allocated for it.
func (b *batch) heldBytes() int {
	const fixed = 256 // the struct, its channel, and its place in the lane
	return fixed + b.spanBytes + cap(b.spans)*int(unsafe.Sizeof(packedSpan{})) + cap(b.origins)*int(unsafe.Sizeof(spanpack.Origin{}))
}

// unpack hands the spans over, and frees their data. It needs no lock, once b is taken.
func (b *batch) unpack() []sdktrace.ReadOnlySpan {
	spans := make([]sdktrace.ReadOnlySpan, len(b.spans))
	for i, s := range b.spans {
		spans[i] = spanpack.Unpack(s.data, b.origins[s.origin])
		b.spans[i].data = nil
	}
	return spans
}
