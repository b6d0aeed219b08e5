// Package bridge makes one piece of instrumentation visible in two places: as an
// OpenTelemetry span, in Jaeger or Tempo, and as a native range, in a tool such as
// Nsight Systems or VTune. Each side carries the ids that find the other.
//
// To start, swap the SDK's constructor for this package's. It takes the same options:
//
//	tp := bridge.NewTracerProvider(sdktrace.WithBatcher(exporter))
//	defer tp.Shutdown(context.Background())
//	otel.SetTracerProvider(tp)
//
// Every span that the program already makes is now also a native range, whenever a tool
// is attached. Then put a [Guard] around the work that you want to look into:
//
//	var decode = bridge.NewGuard("decode")
//
//	func Decode(ctx context.Context, data []byte) {
//		ctx, span := decode.Start(ctx)
//		defer span.End()
//		...
//	}
//
// Guards are off until you turn them on:
//
//	SOT_EVENT_LEVEL=1 nsys profile -t nvtx,cuda ./app
//
// The module's docs/guards.md says when to use a span, a guard or a region, and explains levels,
// pinning and how to end a program. docs/performance.md has the costs.
//
// # Ranges with no span
//
// A range above SOT_SPAN_LEVEL makes no span. [Guard.Start] then returns a stand-in that has the
// ids of the nearest real span, and whose End ends only the range. Errors and links go to the
// real span. Other attributes and events are exported only if the flight recorder keeps the
// request, which remembers a range's first 2,048 such calls.
//
// # Misuse of a pinned range
//
// While a tool is attached, a guard's range or region pins its goroutine to its thread. A second
// End does nothing. Each of these mistakes is reported once, and counted in [Report.Misuse]:
//
//   - After an End out of order, the span ends, and the native range closes with the one inside
//     it.
//   - After an End on another goroutine, the span ends, and the native range closes at its own
//     goroutine's next range, or exit.
//   - A goroutine that exits inside a range takes its thread along, which closes the range. A
//     child process that the thread started with Pdeathsig gets that signal. The main thread
//     never dies, so there the range stays open.
//   - One stray runtime.UnlockOSThread does nothing. With more, the pin is lost, and the native
//     range closes when the next range uses that thread.
//
// The program's own runtime.LockOSThread is not disturbed. Under a low debug.SetMaxThreads, pins
// take at most a quarter of the threads that are left. Set that limit early, because Go never
// ends an idle thread, and aborts if it already has more than the limit.
//
// # Problems
//
// Recording never returns an error. Problems go to otel.Handle, once for each kind, and [Status]
// counts them. The handler runs on a goroutine of the library's, so it may make spans, stop a
// profiler or exit. Shutdown and [Exit] wait up to a second for it, and then print the warnings
// that are left.
//
// # Other packages
//
//   - [github.com/rangebridge/rangebridge/bridge/otlp] builds an exporting provider from the OTEL_* variables.
//   - [github.com/rangebridge/rangebridge/flight] sends slow and failed requests whole, even if they were not sampled.
//   - [github.com/rangebridge/rangebridge/profiler] writes a summary and a timeline, with no collector or tool.
//   - [github.com/rangebridge/rangebridge/observe] hands ranges to metrics, pprof and Go's execution trace.
//
// The last three are the observers: Go code that listens to ranges, and needs no pins.
package bridge
