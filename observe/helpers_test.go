package observe

import (
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

// program is a provider, with guards of level 1 that make spans and of level 2 that make fine ranges.
type program struct {
	trace.Tracer
	provider *bridge.TracerProvider
	spans    *tracetest.SpanRecorder
}

func newProgram(t *testing.T, sampling sdktrace.Sampler) *program {
	testtool.SetLevel(t, 2)
	sampler.SetSpanLevel(1)
	p := &program{spans: tracetest.NewSpanRecorder()}
	p.provider = bridge.NewTracerProvider(sdktrace.WithSampler(sampling), sdktrace.WithSpanProcessor(p.spans))
	p.Tracer = p.provider.Tracer("test")
	t.Cleanup(func() {
		sampler.SetSpanLevel(sampler.NoLimit)
		p.provider.Shutdown(t.Context())
	})
	return p
}

func (p *program) guard(name string, opts ...bridge.GuardOption) *bridge.Guard {
	return bridge.NewGuard(name, append(opts, bridge.WithTracerProvider(p.provider))...)
}

func (p *program) fine(name string) *bridge.Guard { return p.guard(name, bridge.WithLevel(2)) }

func entries[T any](table *goroutineTable[T]) (n int) {
	for i := range table {
		table[i].Lock()
		n += len(table[i].entries)
		table[i].Unlock()
	}
	return n
}
