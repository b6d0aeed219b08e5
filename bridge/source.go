package bridge

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// source is where a guard or a tracer gets its inner spans.
type source struct {
	// provider is what its spans give as their TracerProvider.
	provider trace.TracerProvider
	// mirror is provider, if that is ours.
	mirror *TracerProvider
	scope  string
	// An SDK's tracer is known at once, and has nothing of ours behind it.
	sdk trace.Tracer
	// Any other is asked for at first use: the global provider holds a lock
	// while it calls Tracer on its successor, which may be wrapped around it.
	other func() trace.Tracer
}

func newSource(tp trace.TracerProvider, scope string, opts ...trace.TracerOption) source {
	src := source{provider: tp, scope: scope}
	if p, ok := tp.(*TracerProvider); ok {
		src.mirror, tp = p, p.Unwrap()
	}
	if sdk, ok := tp.(*sdktrace.TracerProvider); ok {
		src.sdk = sdk.Tracer(scope, opts...)
	} else {
		opts := slices.Clone(opts)
		src.other = sync.OnceValue(func() trace.Tracer { return tp.Tracer(scope, opts...) })
	}
	return src
}

// owner returns nil if the provider is not ours.
func (src *source) owner() *engine.Owner {
	if src.mirror == nil {
		return nil
	}
	return &src.mirror.owner
}

// transparent reports whether the SDK's tracer can be called directly for a span with no range: no context
// holds a wrapper yet.
func (src *source) transparent() bool { return src.sdk != nil && !everWrapped.Load() }

// startArgs is what a range is started with.
type startArgs struct {
	name  string
	opts  []trace.SpanStartOption
	site  *engine.Site
	owner *engine.Owner
	// members holds the contexts of the requests that a batch serves.
	members []context.Context
	// label is nil if no range is wanted.
	label *engine.Label
}

// start makes the span and, if one is wanted, its range. outer is the claim of
// a layer further out.
func (src *source) start(ctx context.Context, parent trace.Span, args *startArgs, outer *claim) (context.Context, trace.Span) {
	innerCtx := src.innerContext(ctx, parent, args.label != nil)
	var inner trace.Span
	if src.sdk != nil {
		innerCtx, inner = src.sdk.Start(innerCtx, args.name, args.opts...)
	} else {
		innerCtx, inner = src.startClaimed(innerCtx, args, outer)
	}
	if engine.Started(inner); args.label == nil {
		return innerCtx, inner
	}
	s := wrap(innerCtx, inner, src)
	s.ctx.fromSDK = src.sdk != nil
	s.begin(ctx, args, inner, parent)
	return &s.ctx, s.ctx.span
}

// innerContext puts the inner span back into ctx, as the SDK counts children only on its own
// spans. With skipRange, the result need not lead to the parent's range.
func (src *source) innerContext(ctx context.Context, parent trace.Span, skipRange bool) context.Context {
	if c, ok := ctx.(*rangeContext); ok && c.fromSDK && src.sdk != nil && skipRange {
		return c.Context
	}
	if w, ok := parent.(wrapper); ok {
		return trace.ContextWithSpan(ctx, w.unwrap())
	}
	return ctx
}

// isRecorded reports whether the SDK recorded a span, which may have ended.
func isRecorded(span trace.Span) bool {
	_, ok := span.(sdktrace.ReadOnlySpan)
	return ok
}

var (
	// absentSpan is what OpenTelemetry gives for a context with no span.
	absentSpan = trace.SpanFromContext(context.Background())
	absentType = reflect.TypeOf(absentSpan)
	// apiProvider belongs to spans that are only ids, and makes no children.
	apiProvider = absentSpan.TracerProvider()
)

// isAbsent compares types, since comparing spans can panic.
func isAbsent(span trace.Span) bool { return reflect.TypeOf(span) == absentType }

func (g *Guard) providerFor(parent trace.Span) trace.TracerProvider {
	if g.provider != nil {
		return g.provider
	}
	if tp := parent.TracerProvider(); tp != nil && tp != apiProvider {
		if sc := parent.SpanContext(); sc.IsValid() && !sc.IsRemote() {
			return tp
		}
	}
	return otel.GetTracerProvider()
}

// maxSources caps how many providers one guard remembers.
const maxSources = 4

// sourceCache saves a guard from asking for its tracer, which takes a lock.
type sourceCache struct{ recent atomic.Pointer[[]*source] }

func (c *sourceCache) get(tp trace.TracerProvider, scope string) *source {
	var recent []*source
	if p := c.recent.Load(); p != nil {
		recent = *p
	}
	for _, src := range recent {
		if src.provider == tp {
			return src
		}
	}
	return c.add(recent, tp, scope)
}

func (c *sourceCache) add(recent []*source, tp trace.TracerProvider, scope string) *source {
	src := newSource(tp, scope)
	if reflect.ValueOf(tp).Comparable() {
		next := append([]*source{&src}, recent[:min(len(recent), maxSources-1)]...)
		c.recent.Store(&next)
	}
	return &src
}
