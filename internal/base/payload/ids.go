package payload

import "go.opentelemetry.io/otel/trace"

// IDs ties a range to its span.
type IDs struct {
	Trace  [16]byte
	Span   [8]byte
	Parent [8]byte
	// Sampled says that the span was meant for export.
	Sampled bool
	// Borrowed says that the range has no span, and Span is its ancestor's.
	Borrowed bool
}

// IDsOf returns the ids of a span, with no parent. They are zero if it is not valid.
func IDsOf(sc trace.SpanContext) (ids IDs) {
	ids.Set(&sc, &trace.SpanContext{})
	return ids
}

// Set fills zero IDs with those of a span and of its parent. They stay zero if the span is
// not valid. A span that has its parent's id, as a no-op tracer's does, is borrowed.
func (ids *IDs) Set(own, parent *trace.SpanContext) {
	traceID, spanID := own.TraceID(), own.SpanID()
	if traceID == (trace.TraceID{}) || spanID == (trace.SpanID{}) {
		return
	}
	ids.Trace, ids.Span, ids.Sampled = traceID, spanID, own.IsSampled()
	switch {
	case parent.TraceID() != traceID:
	case parent.SpanID() == spanID:
		ids.Borrowed = true
	default:
		ids.Parent = parent.SpanID()
	}
}

// Valid reports whether there is a span at all.
func (ids *IDs) Valid() bool { return ids.Span != [8]byte{} }

// ParentSpan returns the id of the nearest span above the range, or zeros.
func (ids *IDs) ParentSpan() [8]byte {
	if ids.Borrowed {
		return ids.Span
	}
	return ids.Parent
}
