// Package bench measures each cost beside its floor. "make bench" runs it.
package bench

import (
	"context"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
)

// Case is two ways of doing something n times.
type Case struct {
	Name        string
	Floor, Ours func(n int)
}

// Spans starts and ends spans.
//
//go:noinline
func Spans(ctx context.Context, tracer trace.Tracer) func(n int) {
	return func(n int) {
		for range n {
			_, span := tracer.Start(ctx, "range")
			span.End()
		}
	}
}

// Ranges starts and ends a guard's ranges. Were it inlined, the calls inside its
// closure would not be, as they are in users' code.
//
//go:noinline
func Ranges(ctx context.Context, g *bridge.Guard) func(n int) {
	return func(n int) {
		for range n {
			_, span := g.Start(ctx)
			span.End()
		}
	}
}

// Regions begins and ends a guard's regions.
//
//go:noinline
func Regions(ctx context.Context, g *bridge.Guard) func(n int) {
	return func(n int) {
		for range n {
			g.Region(ctx).End()
		}
	}
}

// Discard is an exporter that costs nothing.
type Discard struct{}

// ExportSpans drops the spans.
func (Discard) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error { return nil }

// Shutdown does nothing.
func (Discard) Shutdown(context.Context) error { return nil }
