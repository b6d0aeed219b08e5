package importer

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// OTLP's JSON differs from protobuf's own, which would write the ids in base64.
type (
	jsonRequest struct {
		ResourceSpans [1]struct {
			Resource struct {
				Attributes []jsonAttribute `json:"attributes"`
			} `json:"resource"`
			ScopeSpans [1]struct {
				Scope struct {
					Name string `json:"name"`
				} `json:"scope"`
				Spans []jsonSpan `json:"spans"`
			} `json:"scopeSpans"`
		} `json:"resourceSpans"`
	}
	jsonSpan struct {
		Trace      string                `json:"traceId"`
		ID         string                `json:"spanId"`
		Parent     string                `json:"parentSpanId,omitempty"`
		Name       string                `json:"name"`
		Kind       tracepb.Span_SpanKind `json:"kind"`
		Start      int64                 `json:"startTimeUnixNano,string"`
		End        int64                 `json:"endTimeUnixNano,string"`
		Attributes []jsonAttribute       `json:"attributes"`
	}
	jsonAttribute struct {
		Key   string `json:"key"`
		Value struct {
			String string `json:"stringValue,omitempty"`
			Int    string `json:"intValue,omitempty"`
			Bool   bool   `json:"boolValue,omitempty"`
		} `json:"value"`
	}
)

// ToJSON writes OTLP JSON, one request a line.
func ToJSON(w io.Writer, resource []attribute.KeyValue) Sender {
	var request jsonRequest
	request.ResourceSpans[0].Resource.Attributes = jsonAttributes(resource)
	scope := &request.ResourceSpans[0].ScopeSpans[0]
	scope.Scope.Name = scopeName
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return func(_ context.Context, spans []Span) (int, error) {
		scope.Spans = scope.Spans[:0]
		for i := range spans {
			s := &spans[i]
			span := jsonSpan{
				Trace: hex.EncodeToString(s.Trace[:]), ID: hex.EncodeToString(s.ID[:]), Name: s.Name,
				Kind: tracepb.Span_SPAN_KIND_INTERNAL, Start: s.Start, End: s.End, Attributes: jsonAttributes(s.Attributes),
			}
			if s.Parent != [8]byte{} {
				span.Parent = hex.EncodeToString(s.Parent[:])
			}
			scope.Spans = append(scope.Spans, span)
		}
		if err := encoder.Encode(&request); err != nil {
			return 0, err
		}
		return len(spans), nil
	}
}

func jsonAttributes(list []attribute.KeyValue) []jsonAttribute {
	out := make([]jsonAttribute, len(list))
	for i, kv := range list {
		out[i].Key = string(kv.Key)
		switch kv.Value.Type() {
		case attribute.INT64:
			out[i].Value.Int = strconv.FormatInt(kv.Value.AsInt64(), 10)
		case attribute.BOOL:
			out[i].Value.Bool = kv.Value.AsBool()
		default:
			out[i].Value.String = attrs.Text(kv.Value)
		}
	}
	return out
}
