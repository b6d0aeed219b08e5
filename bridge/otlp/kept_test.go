package otlp_test

import (
	"fmt"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAKeptRequestGetsPastAFullQueue(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		open := gate(r)
		r.Start(t)
		tp := setUp(t, r, append(noTimeouts, "SOT_KEEP=manual", "OTEL_BSP_MAX_QUEUE_SIZE=10")...)
		emit(13, 0)

		const regions = 300
		behindTheQueue := tracetest.NewSpanRecorder()
		tp.RegisterSpanProcessor(behindTheQueue)
		unsampled := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}})
		ctx, root := tp.Tracer("test").Start(trace.ContextWithRemoteSpanContext(t.Context(), unsampled), "root")
		step := bridge.NewGuard("step", bridge.WithLevel(0))
		for range regions {
			step.Region(ctx).End()
		}
		flight.Keep(ctx)
		root.End()
		testtool.Await(t, "the recorder to hand the request over", func() bool { return len(behindTheQueue.Ended()) > regions })
		open()

		testtool.WantIn(t, fmt.Sprint(tp.Shutdown(t.Context())), "3 spans", "the queue is full")
		arrived := map[string]int{}
		for _, s := range r.Seen().Spans {
			arrived[s.GetName()]++
		}
		delete(arrived, "GC pause")
		testtool.Want(t, "spans", arrived, map[string]int{"range": 10, "root": 1, "step": regions})
	})
}

func TestASamplerGivenInCodeHasTheLastWord(t *testing.T) {
	for name, c := range map[string]struct {
		sampler  func() sdktrace.Sampler
		sent     int
		warnings []string
	}{
		"alone":       {sdktrace.NeverSample, 0, []string{"sdktrace.WithSampler(flight.Sampler("}},
		"recording":   {func() sdktrace.Sampler { return recordOnly{sdktrace.NeverSample()} }, 0, []string{"sdktrace.WithSampler(flight.Sampler("}},
		"around ours": {func() sdktrace.Sampler { return flight.Sampler(sdktrace.NeverSample()) }, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				r := &otlptest.Receiver{}
				r.Start(t)
				tp := testtool.Must(otlp.Setup(t.Context(), otlp.WithEndpoint(r.Address), otlp.WithProviderOptions(sdktrace.WithSampler(c.sampler()))))
				_, root := tp.Tracer("test").Start(t.Context(), "root")
				root.End()
				testtool.Want(t, "Shutdown", tp.Shutdown(t.Context()), nil)
				testtool.Want(t, "a span was sent", min(1, r.Seen().Count), c.sent)
			}, testtool.Env("SOT_KEEP=all", "SOT_SHUTDOWN_TIMEOUT=2m")).WantWarnings(t, c.warnings...)
		})
	}
}

type recordOnly struct{ sdktrace.Sampler }

func (recordOnly) ShouldSample(sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly}
}
