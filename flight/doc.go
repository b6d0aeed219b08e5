// Package flight is a flight recorder for requests. Sampling decides before a request runs, so
// it usually misses the slow one. The recorder holds each request's spans and fine detail in
// memory, and sends them only if the request was slow, hung or failed. It needs no profiler,
// only your collector.
//
// A program that calls [github.com/rangebridge/rangebridge/bridge/otlp.Setup] needs no more code. Set the rules:
//
//	SOT_EVENT_LEVEL=3 SOT_SPAN_LEVEL=1 SOT_KEEP=auto ./server
//
// The first variable turns fine guards on. The second stops them from making spans in ordinary
// requests. Any other provider of the SDK's takes the recorder as two options:
//
//	sdktrace.WithSampler(flight.Sampler(yourSampler))
//	sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter)))
//
// With no rules, [Sampler] and [Processor] return their arguments, and nothing is paid. To see a
// kept request with no collector, run the module's examples/kept. The module's docs/flight.md
// has the rules, the attributes and the caps.
//
// # Requests
//
// A request is a local root span and all that begins under it in this process, whichever
// provider makes it. It is judged when its root ends, and work that outlives the root is judged
// by itself. A request that is still running five seconds after a rule would keep it is sent as
// a snapshot. A slow request's root names its culprit: the range that held it up most. It
// also says why, and at which line, from looks at the request's goroutines. SOT_WHY=off turns those off.
//
// # Your samplers and processors
//
// The spans are the SDK's own, so every processor sees each one start once, live and with the
// caller's context. What the recorder makes itself (regions, GC pauses, inferred spans and snapshots) is started
// through the request's provider, with the context that each range began in. A span that is sent only because
// it was kept has the attribute rangebridge.unsampled.
//
// The sampled flag never changes, but a client span's trace state says how long the call may take. A
// callee that has the recorder, and takes longer, keeps its part of the trace too.
package flight
