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
func IDsOf(sc trace.SpanContext) IDs {
	ids := IDs{Trace: sc.TraceID(), Span: sc.SpanID(), Sampled: sc.IsSampled()}
	if !ids.Valid() || ids.Trace == [16]byte{} {
		return IDs{}
	}
	return ids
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
