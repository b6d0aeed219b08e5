package bridge

import (
	"context"
	"slices"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// maxTracers caps the tracers that a provider keeps. Others work, but are made anew.
const maxTracers = 1024

// TracerProvider is a tracer provider whose spans are also native ranges. Each
// tracer's scope name is its native domain.
//
// Its spans record what the inner provider's would. It is not a *sdktrace.TracerProvider; see
// [TracerProvider.Unwrap]. While a tool or an observer listens, an unsampled span reports
// IsRecording until it ends.
//
// A span that is started with trace.WithTimestamp describes the past, and gets no range.
type TracerProvider struct {
	embedded.TracerProvider

	*lifetime
	filters []func(scope string) bool
	tracers names.Table[trace.Tracer, *tracer]
}

// lifetime is what a provider shares with the filtered views that [Mirror] makes of it.
type lifetime struct {
	// original is the provider that Exit knows.
	original *TracerProvider
	inner    shutdown.Pipeline
	owner    engine.Owner

	// stopping is cancelled when the first Shutdown starts. stopped is closed when it returns.
	stopping context.Context
	stop     context.CancelFunc
	stopOnce atomic.Bool
	stopped  chan struct{}
}

// NewTracerProvider stands in for the SDK's constructor, and takes its options.
func NewTracerProvider(opts ...sdktrace.TracerProviderOption) *TracerProvider {
	return Mirror(sdktrace.NewTracerProvider(opts...))
}

// Mirror wraps a provider that you have. Given nil it makes native ranges and no spans.
//
// If tp is already a *TracerProvider, Mirror returns it. With opts, it returns a view of tp
// to which they apply. Flushing or shutting down the view does the same to tp.
func Mirror(tp trace.TracerProvider, opts ...ProviderOption) *TracerProvider {
	given, ours := tp.(*TracerProvider)
	if given != nil && len(opts) == 0 {
		return given
	}
	p := &TracerProvider{}
	p.tracers.Cap = maxTracers
	if given != nil {
		p.lifetime, p.filters = given.lifetime, given.filters
	}
	for _, opt := range opts {
		if opt != nil {
			opt.applyProvider(p)
		}
	}
	switch {
	case given != nil:
	case ours || tp == nil:
		p.own(shutdown.PipelineOf(noop.NewTracerProvider()))
	default:
		p.own(shutdown.PipelineOf(tp))
	}
	return p
}

// own makes p the one that answers for inner.
func (p *TracerProvider) own(inner shutdown.Pipeline) {
	p.lifetime = &lifetime{original: p, inner: inner, stopped: make(chan struct{})}
	p.stopping, p.stop = context.WithCancel(context.Background())
	if _, isSDK := p.Unwrap().(*sdktrace.TracerProvider); isSDK {
		keep.WarnIfUnwired()
	}
	if inner.HoldsSpans() {
		shutdown.AddProvider(p)
	}
}

// Unwrap returns the inner provider, for code that needs the SDK's type. Flush and shut down
// p itself: the inner provider knows nothing of the tools.
func (p *TracerProvider) Unwrap() trace.TracerProvider { return p.inner.TracerProvider }

// Tracer returns the tracer for an instrumentation scope.
func (p *TracerProvider) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	src := newSource(p, name, opts...)
	create := func() *tracer {
		if slices.ContainsFunc(p.filters, func(accept func(string) bool) bool { return !accept(name) }) {
			return &tracer{source: src, site: &spanOnly}
		}
		return &tracer{source: src, site: &ordinary}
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
	if inner, ok := p.Unwrap().(processorRegistry); ok {
		inner.RegisterSpanProcessor(sp)
		return
	}
	diag.Warnf("a %T takes no span processors, so the %T will see no spans", p.Unwrap(), sp)
}

// UnregisterSpanProcessor removes a processor from the inner provider.
func (p *TracerProvider) UnregisterSpanProcessor(sp sdktrace.SpanProcessor) {
	if inner, ok := p.Unwrap().(processorRegistry); ok {
		inner.UnregisterSpanProcessor(sp)
	}
}
