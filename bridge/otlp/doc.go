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
// # Settings
//
// With no variables, every span goes over plaintext gRPC to localhost:4317. These are the
// variables that most programs need:
//
//	OTEL_EXPORTER_OTLP_ENDPOINT  a URL, or a bare host:port, which is TLS except on loopback
//	OTEL_EXPORTER_OTLP_PROTOCOL  grpc or http/protobuf; port 4318 or /v1/traces implies the latter
//	OTEL_TRACES_EXPORTER         otlp, otlp/stdout, console or none
//	OTEL_TRACES_SAMPLER          such as parentbased_traceidratio, with OTEL_TRACES_SAMPLER_ARG
//	OTEL_SERVICE_NAME            overrides WithServiceName
//	SOT_KEEP                     rules for the flight recorder, such as p99,error
//	SOT_OUTPUT                   a file for the spans; with no endpoint or exporter set, nothing is dialled
//
// Setup follows the OpenTelemetry specification, also for variables that the Go SDK
// ignores, such as OTEL_SDK_DISABLED and OTEL_PROPAGATORS. The module's docs/variables.md
// lists them all, and package [github.com/rangebridge/rangebridge/flight] explains SOT_KEEP.
//
// A bad value gives one warning through otel.Handle, and Setup goes on without it. Only a
// bad endpoint or certificate is an error. Setup does not wait for the collector, so use
// "rangebridge doctor" to learn whether it answers.
//
// # When the collector is slow or gone
//
// Ending a span never waits for the network. Up to 262,144 spans wait in a queue, in at most
// 100 MiB of heap, and requests that fail are retried. What the flight recorder keeps has a
// further 64 MiB, and takes turns with the rest. Each span that is lost is counted in
// [bridge.Status], and losses are reported through otel.Handle at most once a minute.
//
// # Ending the program
//
// Spans that are still queued are lost unless you call the provider's Shutdown, or
// [bridge.Exit]. Stop your workers first, because a span that ends later may not be sent.
// Shutdown waits until its context's deadline, or else for SOT_SHUTDOWN_TIMEOUT (5 s by
// default). It returns an error if any span was ever lost.
//
// The provider is a [bridge.TracerProvider], and not a *sdktrace.TracerProvider. Code
// that flushes only if that type assertion succeeds will silently skip the flush. Call
// the provider's own ForceFlush and Shutdown. [bridge.TracerProvider.Unwrap] returns the
// inner provider.
//
// # Choosing what the tools see
//
// Every span is also a native range while Nsight or VTune is attached. [WithScopeFilter]
// keeps the spans of some tracers out of the tools, and still exports them.
//
// # When to use another constructor
//
// This package links gRPC, which makes a binary much larger. If you already have an
// exporter, use [bridge.NewTracerProvider], with [flight.Sampler] and [flight.Processor] for
// the recorder. Those do not link gRPC.
package otlp
