package bridge_test

import (
	"context"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var background = context.Background()

// rig is a provider that remembers its spans.
type rig struct {
	*bridge.TracerProvider
	spans *tracetest.SpanRecorder
}

func newRig(opts ...sdktrace.TracerProviderOption) rig {
	spans := tracetest.NewSpanRecorder()
	return rig{bridge.NewTracerProvider(append(opts, sdktrace.WithSpanProcessor(spans))...), spans}
}

func (r rig) guard(name string, opts ...bridge.GuardOption) *bridge.Guard {
	return bridge.NewGuard(name, append(opts, bridge.WithTracerProvider(r.TracerProvider))...)
}

func (r rig) one(t *testing.T, name string) sdktrace.ReadOnlySpan {
	t.Helper()
	found := slices.DeleteFunc(r.spans.Ended(), func(s sdktrace.ReadOnlySpan) bool { return s.Name() != name })
	if len(found) != 1 {
		t.Fatalf("%d spans are named %q, of %v", len(found), name, r.names())
	}
	return found[0]
}

func (r rig) names() (names []string) {
	for _, s := range r.spans.Ended() {
		names = append(names, s.Name())
	}
	return names
}

// underNVTX runs body at level 3 with the recording tool attached.
func underNVTX(t *testing.T, body func(), opts ...testtool.Option) *testtool.Result {
	t.Helper()
	return testtool.Run(t, body, append([]testtool.Option{testtool.NVTX(), testtool.Env("SOT_EVENT_LEVEL=3")}, opts...)...)
}

// bothWays runs body with nothing listening, and with a tool attached.
func bothWays(t *testing.T, body func(t *testing.T)) {
	t.Run("alone", func(t *testing.T) { testtool.Run(t, func() { body(t) }, testtool.Env("SOT_EVENT_LEVEL=3")) })
	t.Run("attached", func(t *testing.T) { underNVTX(t, func() { body(t) }).NVTX.WantBalanced(t) })
}

func panicOf(fn func()) (p any) {
	defer func() { p = recover() }()
	fn()
	return nil
}

func nothing(context.Context) error { return nil }

// foreign is somebody else's wrapper. It hides the inner types, and rebuilds options.
type foreign struct {
	trace.TracerProvider
	_ []int // cannot be compared
}

type foreignTracer struct{ trace.Tracer }

type foreignSpan struct{ trace.Span }

func (f foreign) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	return foreignTracer{f.TracerProvider.Tracer(name, opts...)}
}

func (f foreignTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	c := trace.NewSpanStartConfig(opts...)
	opts = []trace.SpanStartOption{
		trace.WithAttributes(c.Attributes()...), trace.WithLinks(c.Links()...), trace.WithSpanKind(c.SpanKind()),
	}
	if c.NewRoot() {
		opts = append(opts, trace.WithNewRoot())
	}
	ctx, span := f.Tracer.Start(ctx, name, opts...)
	return trace.ContextWithSpan(ctx, foreignSpan{span}), foreignSpan{span}
}
