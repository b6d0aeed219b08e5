package engine

import (
	"context"
	"unique"

	"go.opentelemetry.io/otel/trace"
)

// RangeKey is the key under which a context gives its innermost *Range. A range's context
// answers it itself, so that no look-up walks a long chain of them.
type RangeKey struct{}

// TrackKey is the same for a context's *Track.
type TrackKey struct{}

// Track names a row of a timeline. The zero Track is the default row.
type Track = unique.Handle[string]

// TrackIn returns the track of the ranges that begin under ctx.
func TrackIn(ctx context.Context) Track {
	if track, ok := ctx.Value(TrackKey{}).(*Track); ok {
		return *track
	}
	return Track{}
}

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
