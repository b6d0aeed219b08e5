// Package otlp builds a tracer provider that sends spans to a collector, such as Jaeger
// or Tempo, as the OTEL_* variables say.
//
// Call [Setup] at the start of main, and shut the provider down at the end:
//
//	tp, err := otlp.Setup(ctx, otlp.WithServiceName("inference"))
//	if err != nil {
//		log.Fatal(err)
//	}
//	defer tp.Shutdown(context.Background())
//
// Setup makes the provider and its propagator the global ones, so guards and
// instrumentation such as otelhttp use them with no further code.
//
// The module's docs/variables.md lists the variables, including those that the Go SDK ignores,
// such as OTEL_SDK_DISABLED and OTEL_PROPAGATORS. docs/export.md covers endpoints, files, the
// queue and lost spans.
//
// # The resource
//
// The resource has the host's name and the process id. Setup never changes the environment.
//
// # Ending the program
//
// Spans that are still queued are lost unless you call the provider's Shutdown, or [bridge.Exit].
// When Shutdown returns, each sampled span that ended before the call has been accepted by the
// collector, or is counted in [bridge.Status]. An export that is unanswered at the deadline
// counts as lost, but has 10 s more to come off the count. A ForceFlush that gives up loses
// nothing.
//
// Shutdown and ForceFlush wait for the collector while your own processors have their turn, so a
// delay or an error on one side costs the other no spans. The errors of both are returned.
//
// # When to use another constructor
//
// This package links gRPC, which makes a binary much larger. If you already have an exporter, use
// [bridge.NewTracerProvider], with [flight.Sampler] and [flight.Processor] for the recorder.
// Those do not link gRPC.
package otlp
