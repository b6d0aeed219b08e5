// Package otlpjson writes spans in OTLP's JSON encoding, as the specification's file exporter does.
//
// It appends the text itself. Protobuf's encoder writes ids in base64, which OTLP forbids,
// varies its spacing on purpose, and refuses text that is not UTF-8.
package otlpjson

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Prefix begins every line.
const Prefix = `{"resourceSpans":[`

// AppendLine adds the spans to b as one line. Bytes that are not UTF-8 become U+FFFD.
func AppendLine(b []byte, spans []*tracepb.ResourceSpans) []byte {
	return append(appendItems(append(b, Prefix...), spans, appendResourceSpans), "]}\n"...)
}

func appendResourceSpans(b []byte, r *tracepb.ResourceSpans) []byte {
	b = append(appendKey(b, "resource"), '{')
	b = append(appendAttributes(b, r.GetResource()), '}')
	b = appendList(b, "scopeSpans", r.GetScopeSpans(), appendScopeSpans)
	return appendText(b, "schemaUrl", r.GetSchemaUrl())
}

func appendScopeSpans(b []byte, s *tracepb.ScopeSpans) []byte {
	b = append(appendKey(b, "scope"), '{')
	b = appendText(b, "name", s.GetScope().GetName())
	b = appendText(b, "version", s.GetScope().GetVersion())
	b = append(appendAttributes(b, s.GetScope()), '}')
	b = appendList(b, "spans", s.GetSpans(), appendSpan)
	return appendText(b, "schemaUrl", s.GetSchemaUrl())
}

func appendSpan(b []byte, s *tracepb.Span) []byte {
	b = appendID(b, "traceId", s.GetTraceId())
	b = appendID(b, "spanId", s.GetSpanId())
	b = appendID(b, "parentSpanId", s.GetParentSpanId())
	b = appendText(b, "traceState", s.GetTraceState())
	b = appendNumber(b, "flags", s.GetFlags())
	b = appendText(b, "name", s.GetName())
	b = appendNumber(b, "kind", s.GetKind())
	b = appendTime(b, "startTimeUnixNano", s.GetStartTimeUnixNano())
	b = appendTime(b, "endTimeUnixNano", s.GetEndTimeUnixNano())
	b = appendAttributes(b, s)
	b = appendList(b, "events", s.GetEvents(), appendEvent)
	b = appendNumber(b, "droppedEventsCount", s.GetDroppedEventsCount())
	b = appendList(b, "links", s.GetLinks(), appendLink)
	b = appendNumber(b, "droppedLinksCount", s.GetDroppedLinksCount())
	if status := s.GetStatus(); status.GetCode() != 0 || status.GetMessage() != "" {
		b = appendText(append(appendKey(b, "status"), '{'), "message", status.GetMessage())
		b = append(appendNumber(b, "code", status.GetCode()), '}')
	}
	return b
}

func appendEvent(b []byte, e *tracepb.Span_Event) []byte {
	b = appendTime(b, "timeUnixNano", e.GetTimeUnixNano())
	return appendAttributes(appendText(b, "name", e.GetName()), e)
}

func appendLink(b []byte, l *tracepb.Span_Link) []byte {
	b = appendID(b, "traceId", l.GetTraceId())
	b = appendID(b, "spanId", l.GetSpanId())
	b = appendText(b, "traceState", l.GetTraceState())
	return appendAttributes(appendNumber(b, "flags", l.GetFlags()), l)
}

// attributed is a resource, a scope, a span, an event or a link.
type attributed interface {
	GetAttributes() []*commonpb.KeyValue
	GetDroppedAttributesCount() uint32
}

func appendAttributes(b []byte, owner attributed) []byte {
	b = appendList(b, "attributes", owner.GetAttributes(), appendKeyValue)
	return appendNumber(b, "droppedAttributesCount", owner.GetDroppedAttributesCount())
}

func appendKeyValue(b []byte, kv *commonpb.KeyValue) []byte {
	b = appendString(append(b, `"key":`...), kv.GetKey())
	return append(appendValue(append(b, `,"value":{`...), kv.GetValue()), '}')
}

func appendValue(b []byte, value *commonpb.AnyValue) []byte {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return appendString(append(b, `"stringValue":`...), v.StringValue)
	case *commonpb.AnyValue_BoolValue:
		return strconv.AppendBool(append(b, `"boolValue":`...), v.BoolValue)
	case *commonpb.AnyValue_IntValue:
		return append(strconv.AppendInt(append(b, `"intValue":"`...), v.IntValue, 10), '"')
	case *commonpb.AnyValue_DoubleValue:
		return appendFloat(append(b, `"doubleValue":`...), v.DoubleValue)
	case *commonpb.AnyValue_BytesValue:
		return append(base64.StdEncoding.AppendEncode(append(b, `"bytesValue":"`...), v.BytesValue), '"')
	case *commonpb.AnyValue_ArrayValue:
		return append(appendList(append(b, `"arrayValue":{`...), "values", v.ArrayValue.GetValues(), appendValue), '}')
	case *commonpb.AnyValue_KvlistValue:
		return append(appendList(append(b, `"kvlistValue":{`...), "values", v.KvlistValue.GetValues(), appendKeyValue), '}')
	default:
		return b
	}
}

func appendFloat(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(b, `"-Infinity"`...)
	default:
		return strconv.AppendFloat(b, f, 'g', -1, 64)
	}
}

// appendString leaves to encoding/json any text that may need escaping.
func appendString(b []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			out := bytes.NewBuffer(b)
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(text) // a string into a Buffer cannot fail
			return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
		}
	}
	return append(append(append(b, '"'), text...), '"')
}

// appendItems adds an object for each item, whose members come from appendMembers.
func appendItems[T any](b []byte, items []T, appendMembers func([]byte, T) []byte) []byte {
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(appendMembers(append(b, '{'), item), '}')
	}
	return b
}

// appendKey begins a member of the object that is open at the end of b.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), key...), `":`...)
}

// appendTime adds a member whose value is in quotes, as is every integer of 64 bits.
func appendTime(b []byte, key string, nanos uint64) []byte {
	return append(strconv.AppendUint(append(appendKey(b, key), '"'), nanos, 10), '"')
}

// Each function below adds a member, unless its value is empty or zero.

func appendList[T any](b []byte, key string, items []T, appendMembers func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return b
	}
	return append(appendItems(append(appendKey(b, key), '['), items, appendMembers), ']')
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return appendString(appendKey(b, key), text)
}

func appendID(b []byte, key string, id []byte) []byte {
	if len(id) == 0 {
		return b
	}
	return append(hex.AppendEncode(append(appendKey(b, key), '"'), id), '"')
}

func appendNumber[T ~int32 | ~uint32](b []byte, key string, n T) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(appendKey(b, key), int64(n), 10)
}
