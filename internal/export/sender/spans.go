package sender

import (
	"strings"
	"unicode/utf8"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func count(spans []*tracepb.ResourceSpans) (n int) {
	for _, resource := range spans {
		for _, scope := range resource.GetScopeSpans() {
			n += len(scope.GetSpans())
		}
	}
	return n
}

// cut returns the first n spans and the rest, each under its resource and scope.
func cut(spans []*tracepb.ResourceSpans, n int) (first, rest []*tracepb.ResourceSpans) {
	for _, resource := range spans {
		for _, scope := range resource.GetScopeSpans() {
			all := scope.GetSpans()
			taken := min(n, len(all))
			n -= taken
			first = appendSpans(first, resource, scope, all[:taken])
			rest = appendSpans(rest, resource, scope, all[taken:])
		}
	}
	return first, rest
}

func appendSpans(list []*tracepb.ResourceSpans, resource *tracepb.ResourceSpans, scope *tracepb.ScopeSpans, spans []*tracepb.Span) []*tracepb.ResourceSpans {
	if len(spans) == 0 {
		return list
	}
	return append(list, &tracepb.ResourceSpans{
		Resource: resource.GetResource(), SchemaUrl: resource.GetSchemaUrl(),
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.GetScope(), SchemaUrl: scope.GetSchemaUrl(), Spans: spans}},
	})
}

// repairText makes every string valid UTF-8. One that is not would cost the whole request.
func repairText(spans []*tracepb.ResourceSpans) {
	for _, resource := range spans {
		repairMessage(resource.ProtoReflect())
	}
}

// repairMessage skips maps and lists of strings, which no span holds.
func repairMessage(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch held := value.Interface().(type) {
		case string:
			m.Set(field, protoreflect.ValueOfString(strings.ToValidUTF8(held, string(utf8.RuneError))))
		case protoreflect.Message:
			repairMessage(held)
		case protoreflect.List:
			for i := 0; field.Message() != nil && i < held.Len(); i++ {
				repairMessage(held.Get(i).Message())
			}
		}
		return true
	})
}
