package outbox

import (
	"context"
	"io"

	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/export/otlpjson"
)

// ToJSON returns a Sender that writes OTLP JSON, one request a line.
func ToJSON(w io.Writer, scope Scope, resource []attribute.KeyValue) Sender {
	res := &resourcepb.Resource{Attributes: new(protoBuffer).attributes(resource)}
	var messages protoBuffer
	var line []byte
	return func(_ context.Context, spans []Span) (int, error) {
		scoped := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: string(scope)}, Spans: messages.spans(spans)}
		line = otlpjson.AppendLine(line[:0], []*tracepb.ResourceSpans{{Resource: res, ScopeSpans: []*tracepb.ScopeSpans{scoped}}})
		if _, err := w.Write(line); err != nil {
			return 0, err
		}
		return len(spans), nil
	}
}
