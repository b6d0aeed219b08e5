package bench

import (
	"context"
	"io"
	"runtime/pprof"
	runtimetrace "runtime/trace"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/observe"
	"github.com/rangebridge/rangebridge/sampler"
)

// observed runs requests of regions under an observer that is on only meanwhile.
func observed(start func() (stop func())) func(*testing.B, int) {
	return func(b *testing.B, goroutines int) {
		tp := bridge.NewTracerProvider(unsampled)
		defer tp.Shutdown(ctx)
		defer start()()
		b.ReportAllocs()
		report(b, spread(goroutines, b.N, requestsOfRegions(tp)))
	}
}

// timedByHand is what a program would write in the place of observe.Metrics.
func timedByHand(histogram metric.Float64Histogram) func(int) {
	options := []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(attribute.String("range", "range")))}
	return func(n int) {
		for range n {
			began := time.Now()
			histogram.Record(ctx, time.Since(began).Seconds(), options...)
		}
	}
}

func labelledByHand(n int) {
	for range n {
		pprof.Do(ctx, pprof.Labels("range", "range", "span_name", "request"), func(context.Context) {})
	}
}

func BenchmarkObserve(b *testing.B) {
	sampler.SetLevel(1)
	// The metric SDK is no dependency of this module. It would add the same to both sides.
	meters := noop.NewMeterProvider()
	pair(b, "region-metrics", timed(timedByHand(testtool.Must(meters.Meter("bench").Float64Histogram("duration")))),
		observed(func() func() { return testtool.Must(observe.Metrics(meters)) }))
	pair(b, "region-profile-labels", timed(labelledByHand), observed(observe.ProfileLabels))
	pair(b, "region-go-trace-between-traces", timed(regions), observed(observe.GoTrace))
	pair(b, "region-go-trace", tracedRegions, func(b *testing.B, goroutines int) {
		if err := runtimetrace.Start(io.Discard); err != nil {
			b.Fatal(err)
		}
		defer runtimetrace.Stop()
		observed(observe.GoTrace)(b, goroutines)
	})
}
