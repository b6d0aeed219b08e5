package flight

import (
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// Sampler returns a sampler that records, for [Processor], the spans that base would drop.
// What is sampled is as base says. A client span's trace state gains how long the call may take,
// so that a callee that takes longer keeps its part. With no rules it returns base.
//
// The recorder overrules only base, so put sdktrace.ParentBased inside. A sampler around this
// one has the last word: what it drops is never sent, and nothing under that is kept.
func Sampler(base sdktrace.Sampler) sdktrace.Sampler {
	if keep.Current() == (keep.Rules{}) {
		return base
	}
	if base == nil {
		base = sdktrace.ParentBased(sdktrace.AlwaysSample()) // as the SDK takes nil
	}
	wiring.samplerMade()
	return &sampler{base: base}
}

type sampler struct {
	base  sdktrace.Sampler
	asked atomic.Bool
}

func (s *sampler) Description() string { return "FlightRecorder{" + s.base.Description() + "}" }

func (s *sampler) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	parent := trace.SpanFromContext(p.ParentContext)
	if _, ours := parent.(madeParent); ours {
		// Its request is kept already, and base may have a budget to spend on the program's spans.
		return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly, Tracestate: parent.SpanContext().TraceState()}
	}
	wiring.samplerAsked(s, p.TraceID, parent)
	result := s.base.ShouldSample(p)
	if result.Decision == sdktrace.Drop && !wasDropped(parent) {
		result.Decision = sdktrace.RecordOnly
	}
	if p.Kind == trace.SpanKindClient || p.Kind == trace.SpanKindProducer {
		result.Tracestate = withAllowance(&p, parent, result.Tracestate)
	}
	return result
}

// idsProvider is the provider of a span that is only ids.
var idsProvider = trace.SpanFromContext(nil).TracerProvider() //nolint:staticcheck // nil gives such a span

// wasDropped reports whether a sampler dropped a span. Whether it is recording does not tell:
// one that has ended is not, and neither are bare ids.
func wasDropped(span trace.Span) bool {
	if _, recorded := span.(sdktrace.ReadOnlySpan); recorded {
		return false
	}
	sc := span.SpanContext()
	switch {
	case !sc.IsValid() || sc.IsSampled():
		return false
	case sc.IsRemote() || span.TracerProvider() == idsProvider:
		return droppedSpans.has(sc.SpanID())
	default: // or somebody's wrapper hides what it is
		return spanIndex.find(keyOf(sc)) == nil
	}
}
