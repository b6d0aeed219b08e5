package spanpack

import (
	"encoding/binary"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// Origin is what all the spans of one tracer share. It can be compared.
type Origin struct {
	resource *resource.Resource
	scope    instrumentation.Scope
}

// OriginOf returns what [Append] leaves out.
func OriginOf(s sdktrace.ReadOnlySpan) Origin { return Origin{s.Resource(), s.InstrumentationScope()} }

// Unpack returns the span for which [Append] wrote packed. Its times are in the local zone.
func Unpack(packed []byte, origin Origin) sdktrace.ReadOnlySpan {
	r := &reader{packed: packed, text: string(packed)}
	// The SDK offers no other way to make a ReadOnlySpan. The calls run from top to bottom.
	return tracetest.SpanStub{
		Name:              r.string(),
		SpanContext:       r.context(),
		Parent:            r.context(),
		SpanKind:          trace.SpanKind(r.int()),
		StartTime:         r.time(),
		EndTime:           r.time(),
		Attributes:        readList(r, r.attribute),
		Events:            readList(r, r.event),
		Links:             readList(r, r.link),
		Status:            sdktrace.Status{Code: codes.Code(r.int()), Description: r.string()},
		DroppedAttributes: r.int(),
		DroppedEvents:     r.int(),
		DroppedLinks:      r.int(),
		ChildSpanCount:    r.int(),

		Resource:               origin.resource,
		InstrumentationScope:   origin.scope,
		InstrumentationLibrary: origin.scope, //nolint:staticcheck // the stub uses this one for a scope with no name
	}.Snapshot()
}

// reader has a method for each append function.
type reader struct {
	packed []byte
	// text is a copy of packed, of which all the span's strings are parts.
	text string
	at   int
}

func (r *reader) event() sdktrace.Event {
	return sdktrace.Event{Name: r.string(), Time: r.time(), Attributes: readList(r, r.attribute), DroppedAttributeCount: r.int()}
}

func (r *reader) link() sdktrace.Link {
	return sdktrace.Link{SpanContext: r.context(), Attributes: readList(r, r.attribute), DroppedAttributeCount: r.int()}
}

func (r *reader) context() trace.SpanContext {
	var c trace.SpanContextConfig
	r.at += copy(c.TraceID[:], r.packed[r.at:])
	r.at += copy(c.SpanID[:], r.packed[r.at:])
	c.TraceFlags, c.Remote = trace.TraceFlags(r.int()), r.bool()
	c.TraceState, _ = trace.ParseTraceState(r.string()) // a TraceState holds only what parses
	return trace.NewSpanContext(c)
}

func (r *reader) attribute() attribute.KeyValue {
	return attribute.KeyValue{Key: attribute.Key(r.string()), Value: r.value()}
}

func (r *reader) value() attribute.Value {
	switch r.int() {
	case kindBool:
		return attribute.BoolValue(r.bool())
	case kindInt:
		return attribute.Int64Value(r.int64())
	case kindFloat:
		return attribute.Float64Value(r.float())
	case kindString:
		return attribute.StringValue(r.string())
	case kindBools:
		return attribute.BoolSliceValue(readList(r, r.bool))
	case kindInts:
		return attribute.Int64SliceValue(readList(r, r.int64))
	case kindFloats:
		return attribute.Float64SliceValue(readList(r, r.float))
	case kindStrings:
		return attribute.StringSliceValue(readList(r, r.string))
	case kindBytes:
		return attrs.BytesValue([]byte(r.string()))
	case kindValues:
		return attrs.SliceValue(readList(r, r.value))
	case kindMap:
		return attrs.MapValue(readList(r, r.attribute))
	default:
		return attribute.Value{}
	}
}

func readList[T any](r *reader, readItem func() T) []T {
	n := r.int()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = readItem()
	}
	return list
}

func (r *reader) time() time.Time { return time.Unix(r.int64(), r.int64()) }

func (r *reader) string() string {
	n := r.int()
	r.at += n
	return r.text[r.at-n : r.at]
}

func (r *reader) float() float64 {
	bits := binary.LittleEndian.Uint64(r.packed[r.at:])
	r.at += 8
	return math.Float64frombits(bits)
}

func (r *reader) bool() bool {
	r.at++
	return r.packed[r.at-1] != 0
}

func (r *reader) int() int { return int(r.int64()) }

func (r *reader) int64() int64 {
	n, size := binary.Varint(r.packed[r.at:])
	r.at += size
	return n
}
