package outbox

import (
	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// protoBuffer makes the protobuf messages of one request after another, and reuses
// those of the attributes. They would be three allocations each.
type protoBuffer struct {
	all []*protoAttribute
	// used is how many of all belong to the current request.
	used int
}

// protoAttribute has room for an attribute of any type that is sent.
type protoAttribute struct {
	pair   commonpb.KeyValue
	value  commonpb.AnyValue
	text   commonpb.AnyValue_StringValue
	number commonpb.AnyValue_IntValue
	real   commonpb.AnyValue_DoubleValue
	flag   commonpb.AnyValue_BoolValue
}

// spans begins a request. The result is valid until the next call.
func (b *protoBuffer) spans(spans []Span) []*tracepb.Span {
	b.used = 0
	messages := make([]*tracepb.Span, len(spans))
	for i := range spans {
		s := &spans[i]
		messages[i] = &tracepb.Span{
			TraceId: s.Trace[:], SpanId: s.ID[:], Name: s.Name, Kind: spanKind, Flags: uint32(s.Flags), TraceState: s.State,
			StartTimeUnixNano: uint64(s.Start), EndTimeUnixNano: uint64(s.End), Attributes: b.attributes(s.Attributes),
		}
		if s.Parent != [8]byte{} {
			messages[i].ParentSpanId = s.Parent[:]
		}
	}
	return messages
}

func (b *protoBuffer) attributes(list []attribute.KeyValue) []*commonpb.KeyValue {
	pairs := make([]*commonpb.KeyValue, len(list))
	for i := range list {
		if b.used == len(b.all) {
			b.all = append(b.all, new(protoAttribute))
		}
		pairs[i] = b.all[b.used].set(&list[i])
		b.used++
	}
	return pairs
}

func (a *protoAttribute) set(kv *attribute.KeyValue) *commonpb.KeyValue {
	switch kv.Value.Type() {
	case attribute.INT64:
		a.number.IntValue, a.value.Value = kv.Value.AsInt64(), &a.number
	case attribute.FLOAT64:
		a.real.DoubleValue, a.value.Value = kv.Value.AsFloat64(), &a.real
	case attribute.BOOL:
		a.flag.BoolValue, a.value.Value = kv.Value.AsBool(), &a.flag
	default:
		a.text.StringValue, a.value.Value = attrs.Text(kv.Value), &a.text
	}
	a.pair.Key, a.pair.Value = string(kv.Key), &a.value
	return &a.pair
}
