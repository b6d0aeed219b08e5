// Ownprovider has the flight recorder, and does not call otlp.Setup.
package main

import (
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
)

func main() {
	bridge.NewTracerProvider(sdktrace.WithSampler(flight.Sampler(nil)), sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewSimpleSpanProcessor(nil))))
}
