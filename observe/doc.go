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
// [Metrics] says how long each range takes, [ProfileLabels] which functions ran in it, and
// [GoTrace] whether it waited for the scheduler or the garbage collector. The module's
// docs/observe.md shows each at work.
//
// # Costs
//
// An observer that has not been started costs nothing. One that runs adds a little work
// to the start and the end of each range. None pins a goroutine. Any of them can run beside
// the others, a profiler window, the flight recorder and a native tool. While one runs,
// an unsampled span reports IsRecording until it ends.
//
// ProfileLabels and GoTrace each remember 1,024 open ranges for a goroutine, and about a million
// goroutines. Past that, a goroutine may keep a range's labels, or a region stay open. On
// processors other than amd64 and arm64 they take microseconds to tell goroutines apart.
//
// # What an observer misses
//
// It does not get ranges that began before it started, spans that a scope filter refused,
// or spans that were given a start time with trace.WithTimestamp.
package observe
