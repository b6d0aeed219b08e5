// Package flight is a flight recorder for requests. Sampling decides before a request runs, so
// it usually misses the slow one. The recorder holds each request's spans and fine detail in
// memory, and sends them only if the request was slow, hung or failed. It needs no profiler,
// only your collector.
//
// [github.com/rangebridge/rangebridge/bridge/otlp.Setup] includes it, and SOT_KEEP=auto turns it
// on. Any other provider of the SDK's takes it as two options:
//
//	sdktrace.WithSampler(flight.Sampler(yourSampler))
//	sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter)))
//
// If there are rules and a provider from package bridge lacks either option, one warning gives
// the line to add. The module's docs/flight.md has the rules, the culprit, snapshots and the
// caps.
//
// # Several providers
//
// There is one recorder in a process. A request stays one request across providers that have the
// recorder, across an HTTP or gRPC hop, and in a worker that was given only the span's ids. Each
// span leaves by its own provider. If a provider shuts down while it has spans in another's
// request, a snapshot is sent if a rule would keep that already, and the request goes on without
// those spans.
//
// # Your samplers and processors
//
// The spans are the SDK's own, so every processor sees each one start once, live and with the
// caller's context. The spans of regions, GC pauses, looks and snapshots are started through the
// request's provider, with the context that each range began in. A sampler around [Sampler] is
// asked about those too. With the SDK's own provider, a hop or bare ids hide that such a sampler
// dropped the parent.
//
// # Late work
//
// Work that is still open five seconds after a kept root is sent as a snapshot, and again under
// its own id when it ends. A region is cut off instead.
package flight
