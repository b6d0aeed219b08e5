package sdkspan

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// WithAttributes returns an ended span with more attributes, which no limit of the SDK's drops.
func WithAttributes(s sdktrace.ReadOnlySpan, more ...attribute.KeyValue) sdktrace.ReadOnlySpan {
	if len(more) == 0 {
		return s
	}
	others := slices.DeleteFunc(slices.Clone(s.Attributes()), func(own attribute.KeyValue) bool {
		return slices.ContainsFunc(more, func(kv attribute.KeyValue) bool { return kv.Key == own.Key })
	})
	return withAttributes{s, slices.Concat(more, others)}
}

// Kept returns a span as it is sent if only the flight recorder wanted it: sampled, marked as
// such, and with no claim to stand for a share of all spans. It gains the links.
func Kept(s sdktrace.ReadOnlySpan, links []sdktrace.Link) sdktrace.ReadOnlySpan {
	sc := s.SpanContext()
	sc = sc.WithTraceFlags(sc.TraceFlags().WithSampled(true)).WithTraceState(WithoutThreshold(sc.TraceState()))
	return &kept{WithAttributes(s, keep.Unsampled), sc, slices.Concat(s.Links(), links)}
}

// IsKept reports whether s comes from [Kept].
func IsKept(s sdktrace.ReadOnlySpan) bool {
	_, ok := s.(*kept)
	return ok
}

type kept struct {
	sdktrace.ReadOnlySpan
	context trace.SpanContext
	links   []sdktrace.Link
}

func (k *kept) SpanContext() trace.SpanContext { return k.context }
func (k *kept) Links() []sdktrace.Link         { return k.links }

// WithoutThreshold takes th out of OpenTelemetry's member, which is written as "ot=th:8;rv:…".
func WithoutThreshold(state trace.TraceState) trace.TraceState {
	const member = "ot"
	fields := strings.Split(state.Get(member), ";")
	others := slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return strings.HasPrefix(field, "th:") })
	if len(others) == len(fields) {
		return state
	}
	if changed, err := state.Insert(member, strings.Join(others, ";")); err == nil {
		return changed
	}
	return state.Delete(member) // nothing is left of it
}
