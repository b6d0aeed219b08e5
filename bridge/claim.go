package bridge

import (
	"cmp"
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// claim is put in the context when a mirror calls a tracer that is not ours. It tells any mirror behind that
// tracer not to make a second range. Such tracers hide our types and may drop unknown options, but they all
// pass the context on.
type claim struct {
	context.Context
	by    *TracerProvider
	outer *claim
	// hasRange says that this layer, or one further out, makes the range.
	hasRange bool
	// spent keeps the claim from covering any other span: the context outlives
	// the call, and span processors are handed it too.
	spent atomic.Bool
	// owner is that of the mirror that took the claim, if one has.
	owner atomic.Pointer[engine.Owner]
}

type claimKey struct{}

func (c *claim) Value(key any) any {
	if key == (claimKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// takeClaim returns the claim on the span that is being started, or nil.
func takeClaim(ctx context.Context, by *engine.Owner) *claim {
	c, ok := ctx.Value(claimKey{}).(*claim)
	if !ok || c.spent.Load() || c.spent.Swap(true) {
		return nil
	}
	c.owner.Store(by)
	return c
}

var looped diag.Once

func (src *source) startClaimed(ctx context.Context, args *startArgs, outer *claim) (context.Context, trace.Span) {
	if src.mirror == nil && args.label == nil {
		return src.other().Start(ctx, args.name, args.opts...)
	}
	for c := outer; c != nil; c = c.outer {
		if c.by == src.mirror {
			looped.Warnf("the global tracer provider is a Mirror of itself, so it makes native ranges and no spans; " +
				"mirror the SDK's provider, not otel.GetTracerProvider()")
			return noop.Tracer{}.Start(ctx, args.name)
		}
	}
	c := &claim{Context: ctx, by: src.mirror, outer: outer, hasRange: args.label != nil || outer != nil && outer.hasRange}
	defer c.spent.Store(true)
	ctx, span := src.other().Start(c, args.name, args.opts...)
	args.owner = cmp.Or(args.owner, c.owner.Load())
	return ctx, span
}
