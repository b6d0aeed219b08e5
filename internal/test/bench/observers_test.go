package bench

import (
	"io"
	runtimetrace "runtime/trace"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

// The benchmarks here come after BenchmarkCost, whose provider would otherwise have
// wrappers to look for.

// perRequest is how many ranges a request has. The cost of its root is spread over them.
const perRequest = 1000

var unsampled = sdktrace.WithSampler(sdktrace.NeverSample())

func report(b *testing.B, took time.Duration) { b.ReportMetric(float64(took)/float64(b.N), "ns/op") }

// tracedRegions is the floor of most cases here.
func tracedRegions(b *testing.B, goroutines int) {
	if err := runtimetrace.Start(io.Discard); err != nil {
		b.Fatal(err)
	}
	defer runtimetrace.Stop()
	report(b, spread(goroutines, b.N, regions))
}

// inWindow returns how long run took inside a window.
func inWindow(b *testing.B, goroutines int, run func(int)) time.Duration {
	window := testtool.Must(profiler.Start(profiler.WithMaxRanges(2*b.N + 10_000)))
	took := spread(goroutines, b.N, run)
	b.StopTimer()
	testtool.Must(window.Stop())
	return took
}

// requestsOfRegions makes n regions, in requests of perRequest.
func requestsOfRegions(tp trace.TracerProvider) func(int) {
	tracer, g := tp.Tracer("bench"), bridge.NewGuard("range")
	return func(n int) {
		for ; n > 0; n -= perRequest {
			request, root := tracer.Start(ctx, "request")
			Regions(request, g)(min(n, perRequest))
			root.End()
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	sampler.SetLevel(1)
	tp := bridge.NewTracerProvider(unsampled)
	defer tp.Shutdown(ctx)
	ranges := Ranges(ctx, bridge.NewGuard("range", bridge.WithTracerProvider(tp)))
	pair(b, "window-added-to-guard", tracedRegions, func(b *testing.B, goroutines int) {
		without := spread(goroutines, b.N, ranges)
		report(b, inWindow(b, goroutines, ranges)-without)
	})
	pair(b, "region-in-window", tracedRegions, func(b *testing.B, goroutines int) {
		report(b, inWindow(b, goroutines, requestsOfRegions(tp)))
	})
}

// chains makes n spans, each under the last, in chains of 10,000.
func chains(tp trace.TracerProvider) func(int) {
	tracer := tp.Tracer("bench")
	return func(n int) {
		deep := ctx
		for i := range n {
			if i%10_000 == 0 {
				deep = ctx
			}
			var span trace.Span
			deep, span = tracer.Start(deep, "range")
			span.End()
		}
	}
}

func BenchmarkDeepChain(b *testing.B) {
	tp := bridge.NewTracerProvider(sdktrace.WithBatcher(Discard{}))
	defer tp.Shutdown(ctx)
	pair(b, "deep-chain-in-window", timed(chains(tp.Unwrap())), func(b *testing.B, goroutines int) {
		report(b, inWindow(b, goroutines, chains(tp)))
	})
	pair(b, "deep-chain-after-window", timed(chains(tp.Unwrap())), timed(chains(tp)))
}
