package engine

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// RangeKey is the key under which a context gives its innermost *Range. A range's context
// answers it itself, so that no look-up walks a long chain of them.
type RangeKey struct{}

// RangeSpan is a span that has a range.
type RangeSpan interface{ EngineRange() *Range }

// RangeIn returns the range of the span in ctx, or nil. See [RangeOf].
func RangeIn(ctx context.Context) *Range { return RangeOf(ctx, trace.SpanFromContext(ctx)) }

// RangeOf returns the range of span, which is the span in ctx. If that has none, or
// hides it behind somebody's wrapper, it returns the nearest range in ctx that is in
// the same trace. With neither it returns nil.
func RangeOf(ctx context.Context, span trace.Span) *Range {
	if ours, ok := span.(RangeSpan); ok {
		return ours.EngineRange()
	}
	r, ok := ctx.Value(RangeKey{}).(*Range)
	if !ok {
		return nil
	}
	if sc := span.SpanContext(); sc.IsRemote() || sc.TraceID() != r.IDs.Trace {
		return nil
	}
	return r
}

// Spanless returns the innermost open region or fine range in which the calling goroutine is,
// among those under the span with that id, or nil. ctx is the goroutine's present context.
func Spanless(ctx context.Context, span [8]byte) *Range {
	fine := RangeIn(ctx)
	if fine != nil && (!fine.IDs.Borrowed || fine.IDs.Span != span) {
		fine = nil
	}
	if region := openRegions.under(span); region != nil && (fine == nil || region.Start > fine.Start) {
		return &region.Range
	}
	return fine
}

// Started follows the OnStart of a span's processors. Older SDKs rewrite a span's attributes each
// time that they are asked for, as the flight recorder does much later. The span's own lock shows
// the race detector that the processors' reading came first.
func Started(span trace.Span) {
	if raceDetector {
		span.IsRecording()
	}
}
