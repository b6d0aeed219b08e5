package bridge

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// Region is a guarded range at its cheapest: a value, with no allocation, no new
// context and no span. The zero Region does nothing.
type Region struct{ inner engine.Region }

// Region begins a region, if the guard's level is on and anybody is listening:
//
//	defer layer.Region(ctx).End()
//
// The tools get it with the ids of the span in ctx, and a profiler window records it.
// It becomes a span only if the flight recorder keeps its request.
//
// Regions nest by goroutine. One that begins inside another, with the same span in its
// context, is that one's child; otherwise its parent is the range in ctx. On processors
// other than amd64 and arm64, regions are siblings.
func (g *Guard) Region(ctx context.Context) Region { return g.regionIfEnabled(ctx, (*Guard).region) }

// regionIfEnabled takes begin as a parameter for the reason that [Guard.ifEnabled] does.
func (g *Guard) regionIfEnabled(ctx context.Context, begin func(*Guard, context.Context) Region) (r Region) {
	if g.Enabled() && !engine.Default.Idle() {
		r = begin(g, ctx)
	}
	return r
}

func (g *Guard) region(ctx context.Context) Region {
	e := engine.Default
	if !e.Wants(&g.site) {
		return Region{}
	}
	if c, ok := ctx.(*rangeContext); ok && c.rng != nil {
		return Region{e.BeginRegion(ctx, g.ownLabel(), &g.site, c.rng, &c.rng.IDs, c.rng.Track)}
	}
	ctx = orBackground(ctx)
	span := trace.SpanFromContext(ctx)
	ids := payload.IDsOf(span.SpanContext())
	return Region{e.BeginRegion(ctx, g.ownLabel(), &g.site, engine.RangeOf(ctx, span), &ids, engine.TrackIn(ctx))}
}

// End closes the region. Call it on the goroutine that began it, after any range begun
// inside it. A second End does nothing, on any copy. An End on another goroutine harms
// no other range, but a tool gets a late end for this one.
func (r Region) End() {
	if r.inner.Open() {
		r.inner.End()
	}
}
