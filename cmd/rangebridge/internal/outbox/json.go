package outbox

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// ToJSON returns a Sender that writes OTLP JSON, one request a line. A float must be finite.
//
// It appends the text itself. Protobuf's encoder would write the ids in base64, which
// OTLP forbids, and encoding/json would take a third of the import's time.
func ToJSON(w io.Writer, scope Scope, resource []attribute.KeyValue) Sender {
	head := appendAttributes([]byte(`{"resourceSpans":[{"resource":{`), resource)
	head = append(head, `},"scopeSpans":[{"scope":{"name":"`+string(scope)+`"},"spans":[`...)
	var line []byte
	return func(_ context.Context, spans []Span) (int, error) {
		line = append(line[:0], head...)
		for i := range spans {
			if i > 0 {
				line = append(line, ',')
			}
			line = appendSpan(line, &spans[i])
		}
		line = append(line, "]}]}]}\n"...)
		if _, err := w.Write(line); err != nil {
			return 0, err
		}
		return len(spans), nil
	}
}

func appendSpan(b []byte, s *Span) []byte {
	b = hex.AppendEncode(append(b, `{"traceId":"`...), s.Trace[:])
	b = hex.AppendEncode(append(b, `","spanId":"`...), s.ID[:])
	if s.Parent != [8]byte{} {
		b = hex.AppendEncode(append(b, `","parentSpanId":"`...), s.Parent[:])
	}
	b = appendString(append(b, `","name":`...), s.Name)
	b = strconv.AppendInt(append(b, `,"kind":`...), int64(spanKind), 10)
	b = strconv.AppendInt(append(b, `,"startTimeUnixNano":"`...), s.Start, 10)
	b = strconv.AppendInt(append(b, `","endTimeUnixNano":"`...), s.End, 10)
	b = appendAttributes(append(b, `",`...), s.Attributes)
	return append(b, '}')
}

func appendAttributes(b []byte, list []attribute.KeyValue) []byte {
	b = append(b, `"attributes":[`...)
	for i := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendString(append(b, `{"key":`...), string(list[i].Key))
		switch value := &list[i].Value; value.Type() {
		case attribute.INT64:
			b = append(strconv.AppendInt(append(b, `,"value":{"intValue":"`...), value.AsInt64(), 10), '"')
		case attribute.FLOAT64:
			b = strconv.AppendFloat(append(b, `,"value":{"doubleValue":`...), value.AsFloat64(), 'g', -1, 64)
		case attribute.BOOL:
			b = strconv.AppendBool(append(b, `,"value":{"boolValue":`...), value.AsBool())
		default:
			b = appendString(append(b, `,"value":{"stringValue":`...), attrs.Text(*value))
		}
		b = append(b, "}}"...)
	}
	return append(b, ']')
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
