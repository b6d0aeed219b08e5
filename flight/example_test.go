package flight_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/otel/attribute"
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
	flight.SetRules(rules)
	exporter := tracetest.NewInMemoryExporter()
	tp := bridge.NewTracerProvider(
		sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter))),
	)
	defer tp.Shutdown(context.Background())

	lookup := bridge.NewGuard("lookup", bridge.WithLevel(0)) // level 0 is on by default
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
		attributes := attribute.NewSet(span.Attributes...)
		if rule, isRoot := attributes.Value("rangebridge.kept"); isRoot {
			culprit, _ := attributes.Value("rangebridge.culprit")
			fmt.Printf("kept by %s; the culprit is %s\n", rule.AsString(), culprit.AsString())
		}
	}
	// Output: kept by 300ms; the culprit is lookup
}

// The recorder is two options of any provider. With no rules in SOT_KEEP, they change nothing.
func ExampleProcessor() {
	exporter := tracetest.NewInMemoryExporter()
	tp := bridge.NewTracerProvider( // or the SDK's own, or a framework's
		sdktrace.WithSampler(flight.Sampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.01)))),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter))),
	)
	defer tp.Shutdown(context.Background())

	_, span := tp.Tracer("server").Start(context.Background(), "request")
	span.End()
	// Output:
}

// The program knows what no rule can: that a request needed too many retries.
func ExampleKeep() {
	rules, err := flight.ParseRules("manual")
	if err != nil {
		log.Fatal(err)
	}
	flight.SetRules(rules)
	exporter := tracetest.NewInMemoryExporter()
	tp := bridge.NewTracerProvider(
		sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter))),
	)
	defer tp.Shutdown(context.Background())

	for name, retries := range map[string]int{"download": 0, "upload": 4} {
		ctx, request := tp.Tracer("server").Start(context.Background(), name)
		if retries > 3 {
			flight.Keep(ctx)
		}
		request.End()
	}

	if err := tp.ForceFlush(context.Background()); err != nil {
		log.Print(err)
	}
	for _, span := range exporter.GetSpans() {
		if !span.Parent.IsValid() {
			fmt.Println("kept", span.Name)
		}
	}
	// Output: kept upload
}

// A rule that cannot be read is an error, and the others still apply.
func ExampleParseRules() {
	rules, err := flight.ParseRules("P99, 1500 ms, slow")
	fmt.Println(rules)
	fmt.Println(err)
	// Output:
	// p99,1.5s
	// "slow" is not a rule; use auto, a duration such as 250ms, a percentile such as p99 or p99.9, stall, error, all or manual
}
