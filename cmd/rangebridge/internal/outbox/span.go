// Package outbox takes the spans of "rangebridge import" and "rangebridge run" out, to a
// [Collector] or as OTLP JSON. A [Queue] does that in the background.
package outbox

import (
	"context"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// DefaultMaxSpans is about as many spans as a trace viewer shows with ease.
const DefaultMaxSpans = 10_000

// The most spans and bytes in one request, which stays far below the 4 MiB that receivers take.
const (
	BatchSpans = 1000
	BatchBytes = 2 << 20
)

// Sender takes one request's worth of spans, and returns how many of them arrived.
type Sender func(ctx context.Context, spans []Span) (taken int, err error)

// Scope is the instrumentation scope of a span: the command that made it.
type Scope string

// The scopes.
const (
	Imported Scope = "rangebridge/import"
	Live     Scope = "rangebridge/run"
)

const spanKind = tracepb.Span_SPAN_KIND_INTERNAL

// The attributes of a range, from either command.
const (
	KindKey     = attribute.Key("nsight.kind")
	ProcessKey  = attribute.Key("process.pid")
	ThreadKey   = attribute.Key("thread.id")
	DomainKey   = attribute.Key("nvtx.domain")
	UnclosedKey = attribute.Key("nsight.unclosed")
)

// Span is a span to send.
type Span struct {
	Trace      [16]byte
	ID, Parent [8]byte
	// Flags and State are those of W3C's trace context, or zero if they are not known.
	Flags byte
	State string
	Name  string
	// Start and End are Unix times, in nanoseconds.
	Start, End int64
	Attributes []attribute.KeyValue
}

// Size is about how many bytes the span takes in a request.
func (s *Span) Size() int {
	const fixed, perAttribute = 64, 8
	size := fixed + len(s.Name) + len(s.State)
	for i := range s.Attributes {
		size += perAttribute + len(s.Attributes[i].Key) + len(s.Attributes[i].Value.AsString())
	}
	return size
}

// Footprint is about how much memory the span takes, if it shares no text with others.
func (s *Span) Footprint() int {
	return s.Size() + int(unsafe.Sizeof(*s)) + len(s.Attributes)*int(unsafe.Sizeof(attribute.KeyValue{}))
}
