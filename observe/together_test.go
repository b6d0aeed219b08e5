package observe

import (
	"context"
	"runtime"
	"testing"

	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestObserversComeAndGoBesideAWindowAndTheFlightRecorder(t *testing.T) {
	const workers, requests = 8, 50
	testtool.SetLevel(t, 1)
	kept := tracetest.NewInMemoryExporter()
	t.Setenv(flight.EnvVar, "all")
	tp := bridge.NewTracerProvider(sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewSimpleSpanProcessor(kept))))
	defer tp.Shutdown(t.Context())
	request, layer := bridge.NewGuard("request", bridge.WithTracerProvider(tp)), bridge.NewGuard("layer")
	startTrace(t)
	window := testtool.Must(profiler.Start())

	var all testtool.Group
	for range workers {
		all.Go(func() {
			for range requests {
				stopLabels := ProfileLabels()
				_ = request.Do(t.Context(), func(ctx context.Context) error {
					defer testtool.Must(Metrics(noop.NewMeterProvider()))()
					defer layer.Region(ctx).End()
					stopLabels()
					runtime.Gosched()
					wantLabels(t, "range", "layer", "span_name", "request")
					return nil
				})
				wantLabels(t)
			}
		})
	}
	all.Wait()

	calls, spans := map[string]int{}, map[string]int{}
	for _, row := range testtool.Must(window.Stop()).Rows() {
		calls[row.Name] = row.Calls
	}
	if err := tp.ForceFlush(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, s := range kept.GetSpans() {
		spans[s.Name]++
	}
	delete(spans, "GC pause")
	want := map[string]int{"request": workers * requests, "layer": workers * requests}
	testtool.Want(t, "the window", calls, want)
	testtool.Want(t, "what was kept", spans, want)
}
