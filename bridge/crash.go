package bridge

import (
	"context"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// prepareForCrash says whether "rangebridge run" may send the span if the process dies, and by what name.
// That is the name which the processors' OnStart has left, since they may scrub it.
func (s *span) prepareForCrash(given string, own trace.Span) {
	r := &s.rng
	r.Sendable = (r.IDs.Sampled || keep.Wired.Load() && isRecorded(own)) && !lacksProcessors(own.TracerProvider())
	if started, ok := s.Span.(sdktrace.ReadOnlySpan); ok && r.Sendable && started.Name() != given {
		r.Label = engine.Default.Label(r.Label.Domain, started.Name())
	}
}

var cancelled = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// lacksProcessors reports whether tp is the SDK's and has none, as after its Shutdown, when its tracers go on
// making spans. A flush that is cancelled already calls no processor, and fails only if there is one.
func lacksProcessors(tp trace.TracerProvider) bool {
	sdk, ok := tp.(*sdktrace.TracerProvider)
	return ok && sdk.ForceFlush(cancelled) == nil
}
