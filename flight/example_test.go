package flight_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
)

// Nothing is sampled, and the slow request still arrives, with the region that made it slow.
func Example() {
	rules, err := flight.ParseRules("300ms,error")
	if err != nil {
		log.Fatal(err)
	}
	exporter := tracetest.NewInMemoryExporter()
	tp := flight.NewTracerProvider(rules, sdktrace.WithSampler(sdktrace.NeverSample()), sdktrace.WithBatcher(exporter))
	defer tp.Shutdown(context.Background())

	lookup := bridge.NewGuard("lookup", bridge.WithLevel(0))
	for _, delay := range []time.Duration{0, 400 * time.Millisecond, 0} {
		ctx, request := tp.Tracer("server").Start(context.Background(), "request")
		region := lookup.Region(ctx)
		time.Sleep(delay)
		region.End()
		request.End()
	}

	if err := tp.ForceFlush(context.Background()); err != nil {
		log.Print(err)
	}
	for _, span := range exporter.GetSpans() {
		if span.Name == "request" {
			for _, kv := range span.Attributes[:2] {
				fmt.Println(kv.Key, kv.Value.AsString())
			}
		}
	}
	// Output:
	// rangebridge.kept 300ms
	// rangebridge.culprit lookup
}

func ExampleNewTracerProvider() {
	exporter := tracetest.NewInMemoryExporter()
	tp := flight.NewTracerProvider(flight.RulesFromEnv(), sdktrace.WithBatcher(exporter))
	defer tp.Shutdown(context.Background())
}

func ExampleKeep() {
	handle := func(ctx context.Context, retries int) {
		if retries > 3 {
			flight.Keep(ctx)
		}
	}
	handle(context.Background(), 4)
}
