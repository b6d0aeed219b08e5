package otlptest

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
)

// Span is a span as OTLP JSON gives it, in a file or from Jaeger.
type Span struct {
	TraceID, SpanID, ParentSpanID, Name string
	Start                               int64 `json:"startTimeUnixNano,string"`
	End                                 int64 `json:"endTimeUnixNano,string"`
	Attributes                          []struct {
		Key   string
		Value map[string]json.RawMessage
	}
	Links []struct{ TraceID, SpanID string }
}

// Attribute returns a value as text, or "".
func (s *Span) Attribute(key string) string {
	for _, a := range s.Attributes {
		for _, value := range a.Value {
			if a.Key == key {
				return strings.Trim(string(value), `"`)
			}
		}
	}
	return ""
}

// ReadJSON returns the spans in a stream of requests, or of Jaeger's answers.
func ReadJSON(t testing.TB, r io.Reader) (spans []*Span) {
	t.Helper()
	type traces struct {
		ResourceSpans []struct {
			ScopeSpans []struct{ Spans []*Span }
		}
	}
	for d := json.NewDecoder(r); d.More(); {
		var message struct {
			traces
			Result traces
		}
		if err := d.Decode(&message); err != nil {
			t.Fatal(err)
		}
		for _, rs := range append(message.ResourceSpans, message.Result.ResourceSpans...) {
			for _, scope := range rs.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	}
	return spans
}
