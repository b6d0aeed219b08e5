// Package observe hands ranges to the tools that Go programs already use: metrics, pprof
// and the execution trace. Each of its three functions starts an observer, and returns
// the function that stops it. Call them near the top of main:
//
//	defer observe.ProfileLabels()()
//
// An observer gets every guard and region whose level is on, and every span of a provider
// from package [github.com/rangebridge/rangebridge/bridge], sampled or not. Guards are off by default, so set
// SOT_EVENT_LEVEL. Set SOT_SPAN_LEVEL too, if fine ranges should not also become spans.
//
// # How long does each range take
//
// [Metrics] keeps a histogram of durations for each range name. It works with any
// OpenTelemetry meter provider, such as one that Prometheus reads.
//
//	stop, err := observe.Metrics(meterProvider)
//
// Each name is a series of its own, so keep ids out of names. The meter provider stays
// yours to shut down.
//
// # Which functions ran in a range
//
// [ProfileLabels] labels a goroutine with the range that it is in. Take a CPU profile as
// usual, and then split it by range:
//
//	go tool pprof -tags cpu.prof
//	go tool pprof -top -tagfocus 'range=^decode$' cpu.prof
//
// A goroutine that starts inside a range inherits that range's labels. Start long-lived
// workers outside any range, and give HTTP requests the range's context.
//
// # Was it the scheduler or the garbage collector
//
// [GoTrace] puts ranges in Go's execution trace, as tasks and regions. Take a trace as
// usual, and open "User-defined regions" in "go tool trace". It shows how long each range
// ran, waited for a processor, was blocked, or helped the garbage collector.
//
// If your code has runtime/trace regions of its own, they must nest with the guards'
// ranges. Go refuses a whole trace in which two regions cross.
//
// # Costs
//
// An observer that has not been started costs nothing. One that runs adds a little work
// to the start and the end of each range. None pins a goroutine. Any of them can run beside
// the others, a profiler window, the flight recorder and a native tool. While one runs,
// an unsampled span reports IsRecording until it ends.
//
// # What an observer misses
//
// It does not get ranges that began before it started, spans that a scope filter refused,
// or spans that were given a start time with trace.WithTimestamp.
package observe
