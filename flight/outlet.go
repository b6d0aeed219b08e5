package flight

import (
	"sync"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// outlet is the way out for the spans of one provider, through one processor.
type outlet struct {
	*processor
	provider trace.TracerProvider
	// own is the tracer of the library's own scope, and tracers holds those of other domains.
	// They are asked for early, as a provider that is shutting down hands out no more.
	own     trace.Tracer
	tracers sync.Map
}

// tracer returns the tracer for the regions of a domain.
func (o *outlet) tracer(domain string) trace.Tracer {
	if domain == engine.OwnDomain {
		return o.own
	}
	known, _ := o.tracers.Load(domain)
	if t, ok := known.(trace.Tracer); ok {
		return t
	}
	t := o.scoped(domain)
	o.tracers.Store(domain, t)
	return t
}

// scoped returns the tracer of any scope or, during a shutdown, the library's own.
func (o *outlet) scoped(name string, opts ...trace.TracerOption) trace.Tracer {
	if o.closing.Load() {
		return o.own
	}
	t := o.provider.Tracer(name, opts...)
	if _, shutDown := t.(noop.Tracer); shutDown {
		return o.own
	}
	return t
}

// outlets holds a processor's outlet for each provider that it serves. That is usually one.
type outlets struct {
	first atomic.Pointer[outlet]
	all   sync.Map
}

func (p *processor) outletOf(provider trace.TracerProvider) *outlet {
	if o := p.outlets.first.Load(); o != nil && o.provider == provider {
		return o
	}
	known, found := p.outlets.all.Load(provider)
	if !found {
		known, _ = p.outlets.all.LoadOrStore(provider, &outlet{processor: p, provider: provider, own: provider.Tracer(engine.OwnDomain)})
	}
	o, _ := known.(*outlet)
	p.outlets.first.CompareAndSwap(nil, o)
	return o
}

// outletOfEnded returns an outlet for the provider of a span that was recorded and has ended, or nil.
func outletOfEnded(span trace.Span) *outlet {
	if _, recorded := span.(sdktrace.ReadOnlySpan); !recorded || span.IsRecording() {
		return nil
	}
	for _, p := range liveProcessors() {
		known, _ := p.outlets.all.Load(span.TracerProvider())
		if o, ok := known.(*outlet); ok {
			return o
		}
	}
	return nil
}
