// Package bridge makes one piece of instrumentation visible in two places: as an
// OpenTelemetry span, in Jaeger or Tempo, and as a native range, in Nsight
// Systems or VTune. Each side carries the ids that find the other.
//
// # Guards
//
// A [Guard] is a name and a level. Each timed run of it is a range. A guard is off, and
// costs a few nanoseconds, until SOT_EVENT_LEVEL reaches its level.
//
//	var decode = bridge.NewGuard("decode")
//
//	ctx, span := decode.Start(ctx)
//	defer span.End()
//
// [Wrap] and its relatives guard a whole function. If the level is off when they
// are called, they return the function itself.
//
// [Guard.Region] is for work that is too fine for a span. A region allocates nothing, and
// becomes a span only if package flight keeps its request.
//
//	defer layer.Region(ctx).End()
//
// A guarded range must end on the goroutine that began it, innermost first.
// While a native tool is attached, that goroutine is pinned to its thread, since
// the tools keep their stacks by thread. Give [WithoutPin] to ranges that wait.
//
// The runtime aborts if a pin crosses an iter.Pull iterator. So in a binary that links
// iter.Pull, only guards with [WithPin] are pinned.
//
// # The provider
//
// [NewTracerProvider] stands in for the SDK's constructor, and [Mirror] wraps a
// provider that you have. Every span from either is also a native range, sampled
// or not, and may end anywhere. With no tool, window or flight recorder
// listening, callers get the inner provider's own spans.
//
// # Ending
//
// Go exits without running the tools' exit handlers. Call
// [TracerProvider.Shutdown] before returning from main, and [Exit] in place of
// os.Exit.
//
// Recording never returns an error. Problems go to otel.Handle, once for each
// kind and on a goroutine of the library's, and are counted in [Status].
package bridge
