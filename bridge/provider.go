package bridge

import (
	"context"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// maxTracers caps the tracers that a provider keeps. Others work, but are made anew.
const maxTracers = 1024

// TracerProvider is a tracer provider whose spans are also native ranges. Each
// tracer's scope name is its native domain.
//
// Its spans record what the inner provider's would. One thing differs while a
// tool or a window listens: an unsampled span reports IsRecording until it ends.
type TracerProvider struct {
	embedded.TracerProvider

	inner     trace.TracerProvider
	owner     engine.Owner
	keepScope func(string) bool
	tracers   names.Table[trace.Tracer, *tracer]

	// The first Shutdown ends stopping as it begins, and closes stopped as it ends.
	stopping context.Context
	stop     context.CancelFunc
	stopOnce atomic.Bool
	stopped  chan struct{}
}

var lastOwner atomic.Uint32

// NewTracerProvider stands in for the SDK's constructor, and takes its options.
func NewTracerProvider(opts ...sdktrace.TracerProviderOption) *TracerProvider {
	return Mirror(sdktrace.NewTracerProvider(opts...))
}

// Mirror wraps a provider that you have. Given one of its own it returns that
// one, and ignores opts. Given nil it makes native ranges and no spans.
func Mirror(tp trace.TracerProvider, opts ...ProviderOption) *TracerProvider {
	switch given := tp.(type) {
	case *TracerProvider:
		if given != nil {
			return given
		}
		tp = noop.NewTracerProvider()
	case nil:
		tp = noop.NewTracerProvider()
	}
	p := &TracerProvider{inner: tp, owner: engine.Owner(lastOwner.Add(1)), stopped: make(chan struct{})}
	p.stopping, p.stop = context.WithCancel(context.Background())
	p.tracers.Cap = maxTracers
	for _, opt := range opts {
		if opt != nil {
			opt.applyProvider(p)
		}
	}
	if _, holdsSpans := tp.(shutdown.Provider); holdsSpans {
		shutdown.AddProvider(p)
	}
	return p
}

// Unwrap returns the inner provider.
func (p *TracerProvider) Unwrap() trace.TracerProvider { return p.inner }

// Tracer returns the tracer for an instrumentation scope.
func (p *TracerProvider) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	src := newSource(p, name, opts...)
	create := func() *tracer {
		return &tracer{source: src, scope: name, mirrored: p.keepScope == nil || p.keepScope(name)}
	}
	// The SDK keeps one tracer a scope, but hands out a no-op after Shutdown.
	if _, shutDown := src.sdk.(noop.Tracer); src.sdk == nil || shutDown {
		return create()
	}
	if t, ok := p.tracers.Get(src.sdk); ok {
		return t
	}
	t := create()
	if kept, ok := p.tracers.Add(src.sdk, func() *tracer { return t }); ok {
		return kept
	}
	return t
}

type processorRegistry interface {
	RegisterSpanProcessor(sp sdktrace.SpanProcessor)
	UnregisterSpanProcessor(sp sdktrace.SpanProcessor)
}

// RegisterSpanProcessor adds a processor to the inner provider. If that takes
// none, the problem goes to otel.Handle.
func (p *TracerProvider) RegisterSpanProcessor(sp sdktrace.SpanProcessor) {
	if inner, ok := p.inner.(processorRegistry); ok {
		inner.RegisterSpanProcessor(sp)
		return
	}
	diag.Warnf("a %T takes no span processors, so the %T will see no spans", p.inner, sp)
}

// UnregisterSpanProcessor removes a processor from the inner provider.
func (p *TracerProvider) UnregisterSpanProcessor(sp sdktrace.SpanProcessor) {
	if inner, ok := p.inner.(processorRegistry); ok {
		inner.UnregisterSpanProcessor(sp)
	}
}
