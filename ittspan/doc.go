// Package ittspan sends ranges to an ITT collector, such as Intel VTune's. ITT calls a
// range a task.
//
// Most programs never import it, because package [github.com/rangebridge/rangebridge/bridge] already sends every
// guard and span through it. Use it when you want only the native side, as with
// torch.profiler.itt in Python. Its functions take no context, make no span and ignore
// the event level. Their tasks are in the domain "rangebridge".
//
//	func main() {
//		defer ittspan.Flush()
//		defer ittspan.Range("encode %dp", 1080)()
//		...
//	}
//
// Build the program, and run it under VTune. Intel supports Go with hardware sampling,
// which is not the default:
//
//	vtune -collect hotspots -knob sampling-mode=hw -- ./app
//
// That command follows Intel's documentation. The package has been checked against
// Intel's own client and open collectors, but VTune itself has not been run with it.
//
// # Attaching a collector
//
// The package loads the collector at first use, from the path that VTune puts in
// INTEL_LIBITTNOTIFY64. Building needs cgo and a C compiler, but no Intel SDK. A collector
// can attach only on linux/amd64 and linux/arm64, and only to a dynamically linked program.
//
// With no collector attached, the functions do nothing and make no call into C. [Err]
// says why there is none.
//
// # Tasks and threads
//
// A collector keeps a stack of tasks for each thread, so an open task pins its goroutine
// to its thread. End a task on the goroutine that began it, and end inner tasks first.
// A pinned goroutine is slow to wake, so avoid tasks around code that mostly waits.
// A C library's own tasks nest inside yours only on the calling thread.
//
// At most SOT_MAX_PINNED goroutines, 256 by default, are pinned at once. In a binary that
// links [iter.Pull] the default is none, because the runtime aborts if a pin crosses such
// an iterator. With no pin, [RangePush] records nothing, while [Range] records an
// overlapped task under which nothing nests. So prefer Range.
//
// # Overlapped tasks
//
// Collectors drop an end that comes from another thread, so all overlapped tasks are queued with
// their own times, and begin and end on one thread of ours. If the collector lacks the calls that
// take a time, each begin and end waits for its turn; after a wait of 2 s, new tasks are dropped
// and counted until it answers. If it has no overlapped tasks at all, only pinned ranges are
// recorded, and a warning says so. Pinned tasks, marks and counters are direct calls, which last
// as long as the collector takes.
//
// # Collecting only a part
//
// Start VTune with -start-paused. Call [Resume] before the part that matters, and [Pause]
// after it. Both apply to the whole process.
//
// # Names
//
// A collector keeps each distinct name for good. Keep request ids and other unbounded
// values out of names.
//
// # Ending the program
//
// Go exits without running the collector's exit handlers, which can lose what it has
// buffered. Call [Flush] before main returns. A program that shuts down a bridge provider,
// or leaves through bridge.Exit, does not need to.
package ittspan
