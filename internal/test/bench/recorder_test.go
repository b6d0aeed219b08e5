package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/sampler"
)

// workload makes n of something with a provider.
type workload func(trace.TracerProvider) func(n int)

type recordOnly struct{ sdktrace.Sampler }

func (recordOnly) ShouldSample(sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly}
}

// recordedOnly runs a workload on the SDK alone, which records every span and exports none.
func recordedOnly(run workload) func(*testing.B, int) {
	return func(b *testing.B, goroutines int) {
		tp := sdktrace.NewTracerProvider(sdktrace.WithSampler(recordOnly{sdktrace.NeverSample()}), sdktrace.WithBatcher(Discard{}))
		defer tp.Shutdown(ctx) //nolint:errcheck // its exporter cannot fail
		b.ReportAllocs()
		report(b, spread(goroutines, b.N, run(tp)))
	}
}

// startRecorder returns a provider under SOT_KEEP=auto. It has run for long enough to have used up
// the rate's burst, so a short benchmark keeps what a long one would.
func startRecorder(b *testing.B, warmUp ...workload) *bridge.TracerProvider {
	b.Setenv(flight.EnvVar, "auto")
	tp := bridge.NewTracerProvider(sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(Discard{}))))
	b.Cleanup(func() { _ = tp.Shutdown(ctx) })
	for _, run := range warmUp {
		for began := time.Now(); time.Since(began) < 300*time.Millisecond; {
			run(tp)(perRequest)
		}
	}
	return tp
}

// requestsIn makes requests of four spans with eight attributes each, under the span in parent.
func requestsIn(parent context.Context) workload {
	return func(tp trace.TracerProvider) func(int) {
		tracer := tp.Tracer("bench")
		return func(n int) {
			for i := range n {
				request, root := startCall(parent, tracer, "search", i)
				for _, name := range []string{"parse", "query", "render"} {
					_, span := startCall(request, tracer, name, i)
					endCall(span, i)
				}
				endCall(root, i)
			}
		}
	}
}

// startCall and endCall give a span its attributes as HTTP middleware does: most at the start, and the answer's at the end.
func startCall(ctx context.Context, tracer trace.Tracer, name string, number int) (context.Context, trace.Span) {
	return tracer.Start(ctx, name, trace.WithAttributes(
		attribute.String("http.request.method", "GET"), attribute.String("url.scheme", "https"), attribute.String("url.path", "/search"),
		attribute.String("server.address", "search.example"), attribute.Int("server.port", 443), attribute.Int("request.number", number),
	))
}

func endCall(span trace.Span, size int) {
	span.SetAttributes(attribute.Int("http.response.status_code", 200), attribute.Int("http.response.body.size", size))
	span.End()
}

// outgoingCalls makes spans of one kind, so many in each request, and writes their headers. Only a client's gains an allowance.
func outgoingCalls(tp trace.TracerProvider, kind trace.SpanKind, each int) func(int) {
	tracer, ofKind := tp.Tracer("bench"), trace.WithSpanKind(kind)
	return func(n int) {
		headers := propagation.MapCarrier{}
		for ; n > 0; n -= each {
			request, root := tracer.Start(ctx, "search")
			for range min(n, each) {
				call, span := tracer.Start(request, "call", ofKind)
				propagation.TraceContext{}.Inject(call, headers)
				span.End()
			}
			root.End()
		}
	}
}

func callerIn(id trace.TraceID) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{1}}))
}

func BenchmarkFlight(b *testing.B) {
	sampler.SetLevel(1)
	requests := requestsIn(ctx)
	tp := startRecorder(b, requestsOfRegions, requests)
	pair(b, "region-held", tracedRegions, timed(requestsOfRegions(tp)))
	pair(b, "request-held", recordedOnly(requests), timed(requests(tp)))
	pair(b, "request-held-on-the-sdk", recordedOnly(requests), timed(requests(tp.Unwrap())))

	own, crowded := callerIn(trace.TraceID{1}), callerIn(trace.TraceID{2})
	for range 10_000 {
		tp.Tracer("bench").Start(crowded, "running")
	}
	pair(b, "request-in-crowded-trace", timed(requestsIn(own)(tp)), timed(requestsIn(crowded)(tp)))
}

// BenchmarkAllowance reports what the allowance adds to a call, with the writing of its header. That is
// small beside the noise of a span, so the two sides take turns every few calls.
func BenchmarkAllowance(b *testing.B) {
	const turn = 50
	tp := startRecorder(b, requestsIn(ctx))
	for _, each := range []int{1, 10} {
		without, with := outgoingCalls(tp, trace.SpanKindInternal, each), outgoingCalls(tp, trace.SpanKindClient, each)
		b.Run(fmt.Sprintf("calls-in-a-request=%d", each), func(b *testing.B) {
			var added []time.Duration
			for b.Loop() {
				began := time.Now()
				without(turn)
				between := time.Now()
				with(turn)
				added = append(added, time.Since(between)-between.Sub(began))
			}
			slices.Sort(added)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(added[len(added)/2])/turn, "added-ns/call")
		})
	}
}
