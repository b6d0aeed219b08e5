package bridge

import (
	"context"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/windowlevel"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/sampler"
)

// isWindowOnly reports whether g makes no spans, and would be off but for a profiler window.
// Enabled is asked last, since a window that closes meanwhile puts the event level back first.
func (g *Guard) isWindowOnly() bool {
	return g.level > sampler.SpanLevel() && windowlevel.Covers(g.level, sampler.Level()) || !g.Enabled()
}

// inertSource gives a span the provider that the span of a guard that is off has.
var inertSource = source{provider: inert.TracerProvider()}

// startWindowOnly begins a range that leaves spans as a guard that is off would. The span that it
// returns speaks only to the range, and the span in the context only to parent.
func startWindowOnly(ctx context.Context, parent trace.Span, args *startArgs) (context.Context, trace.Span) {
	if args.label == nil {
		return ctx, inert
	}
	both := &struct {
		own       fineSpan
		inContext readWriteEnclosingSpan
	}{}
	own, enclosing := &both.own, &both.inContext.enclosingSpan
	own.ancestor = inert
	enclosing.Span, enclosing.own = parent, &own.span
	// A loop of nested ranges must not build a chain.
	if outer, ok := parent.(interface{ enclosed() trace.Span }); ok {
		enclosing.Span = outer.enclosed()
	}
	var inContext trace.Span = enclosing
	if ro, ok := enclosing.Span.(sdktrace.ReadOnlySpan); ok {
		both.inContext.ReadOnlySpan, inContext = ro, &both.inContext
	}
	own.init(ctx, inContext, inert, &inertSource)
	ancestor := unwrapped(parent)
	own.begin(ctx, args, ancestor, ancestor)
	return &own.ctx, own
}

// enclosingSpan is the span around a window's range, as that range's context gives it. Calls
// go to the span, and ranges that begin under it nest in the window's range.
type enclosingSpan struct {
	trace.Span
	own *span
}

// readWriteEnclosingSpan lets users cast an enclosingSpan whenever they could cast its span.
type readWriteEnclosingSpan struct {
	enclosingSpan
	sdktrace.ReadOnlySpan
}

func (s *readWriteEnclosingSpan) SpanContext() trace.SpanContext { return s.Span.SpanContext() }

func (s *enclosingSpan) enclosed() trace.Span { return s.Span }

func (s *enclosingSpan) unwrap() trace.Span { return unwrapped(s.Span) }

// EngineRange implements [engine.RangeSpan].
func (s *enclosingSpan) EngineRange() *engine.Range { return &s.own.rng }

// IsRecording is true while the range is open, for the reason that [span.IsRecording] is.
func (s *enclosingSpan) IsRecording() bool { return s.own.isShown() || s.Span.IsRecording() }

// End also closes the range, which may get no other End. It passes a panic on as [span.End] does.
func (s *enclosingSpan) End(opts ...trace.SpanEndOption) {
	s.own.rng.End()
	defer s.Span.End(opts...)
	if p := recover(); p != nil {
		panic(p)
	}
}
