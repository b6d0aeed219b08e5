// Package flight is a flight recorder for requests. It holds each request's spans and
// fine detail in memory until the request ends, and sends them only if it turned out
// to matter. So the one slow request in a thousand reaches the collector with its
// insides, although it was not sampled and no profiler was attached.
//
// A program that calls otlp.Setup needs no code, only a variable:
//
//	SOT_EVENT_LEVEL=3 SOT_SPAN_LEVEL=1 SOT_KEEP=p99,250ms,error ./server
//
// With an exporter of your own, swap the constructor:
//
//	tp := flight.NewTracerProvider(flight.RulesFromEnv(), sdktrace.WithBatcher(exporter))
//
// # What is kept
//
// A request is a local root span and all that begins under it in this process, also
// across a hop through HTTP or gRPC. When the root ends, the [Rules] decide. [Keep]
// keeps a request by hand.
//
// A kept request arrives whole and once: its spans with their own ids, attributes,
// events and links; its regions and its ranges above SOT_SPAN_LEVEL, as spans; the
// batches that served it, each in its own trace; and the GC pauses that it overlapped.
// What ends within five seconds of the root follows it. Any other request exports exactly
// what it would have with no recorder, and what is propagated downstream never changes.
//
// The root's attribute rangebridge.kept gives the rule. A slow request also has
// rangebridge.culprit: the name of the range whose self time most exceeded what is usual
// for requests of that name.
//
// # Costs and caps
//
// With no rules, nothing is held and nothing is paid. With rules, every span reports
// IsRecording while it is open, so instrumentation sets its attributes as if it were sampled.
// A region allocates nothing, and takes only its own request's lock. Nothing ever waits
// for the collector.
//
// A request holds 10,000 ranges, of which the shortest go first, and 8 MiB. All requests
// together hold 64 MiB, past which the oldest are let go. Ten requests are kept a second,
// in bursts of 100. What each cap drops is counted in bridge.Status and on the root.
package flight
