package bridge

import (
	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/ittspan"
	"github.com/rangebridge/rangebridge/nvtxspan"
	"github.com/rangebridge/rangebridge/sampler"
)

func init() { diag.SetHandler(otel.Handle) }

// Report is the state of the library in this process. The counts of events only grow, but for LostSpans.
type Report struct {
	// Level and SpanLevel are those of package sampler.
	Level, SpanLevel int
	// NVTX and ITT say which tools are attached. The Err function of nvtxspan or
	// ittspan says why one is not.
	NVTX, ITT bool
	// Recording says that a profiler window is open.
	Recording bool

	// Pinned is how many goroutines hold a thread, out of MaxPinned. The main
	// thread is not counted.
	Pinned, MaxPinned int
	// Fallbacks counts guarded ranges that could not be push/pop.
	Fallbacks uint64
	// Misuse counts pinned ranges that were ended on another goroutine or out of
	// order, or whose goroutine exited or unlocked its thread inside them.
	Misuse uint64
	// UnregisteredNames counts the times that a name was met with its table of
	// 10,000 full, so that it travelled as text.
	UnregisteredNames uint64
	// DroppedTasks counts overlapped tasks that an ITT collector was too slow for.
	DroppedTasks uint64
	// LostSpans counts sampled and kept spans that a provider from package otlp
	// could not deliver, once for each destination. It falls if an export that Shutdown gave up on is accepted after all.
	LostSpans uint64

	// HeldBytes is what the flight recorder holds now, out of 64 MiB.
	HeldBytes int64
	// KeptRequests counts the requests that it kept, and SkippedRequests those that a rule
	// would have kept but for the cap on the rate.
	KeptRequests, SkippedRequests uint64
	// AbandonedRequests counts the requests that it let go, for lack of memory or because
	// they could not be sent in time.
	AbandonedRequests uint64
	// UnfinishedRequests counts the requests that were running at a Shutdown, and that no rule would keep yet.
	UnfinishedRequests uint64
	// Snapshots counts the copies that it sent of requests that were still running.
	Snapshots uint64
	// DroppedRanges counts the ranges that it dropped, past a request's cap or for lack of memory.
	DroppedRanges uint64
	// Looks counts its looks at the goroutines of late requests. NoLooks says why it takes none:
	// SOT_WHY is off, or they do not work with this Go on this platform.
	Looks   uint64
	NoLooks string
}

// Status returns the current state. It loads the tools, if nothing has yet.
func Status() Report {
	stats := engine.Default.Stats()
	noLooks, _ := diag.Flight.NoLooks.Load().(string)
	return Report{
		Level:              sampler.Level(),
		SpanLevel:          sampler.SpanLevel(),
		NVTX:               nvtxspan.Attached(),
		ITT:                ittspan.Attached(),
		Recording:          diag.WindowOpen.Load(),
		Pinned:             stats.Pinned,
		MaxPinned:          stats.MaxPinned,
		Fallbacks:          stats.Fallbacks,
		Misuse:             stats.Misuse,
		UnregisteredNames:  stats.Unlisted,
		DroppedTasks:       diag.DroppedTasks.Load(),
		LostSpans:          diag.LostSpans.Load(),
		HeldBytes:          diag.Flight.HeldBytes.Load(),
		KeptRequests:       diag.Flight.KeptRequests.Load(),
		SkippedRequests:    diag.Flight.SkippedRequests.Load(),
		AbandonedRequests:  diag.Flight.AbandonedRequests.Load(),
		UnfinishedRequests: diag.Flight.UnfinishedRequests.Load(),
		Snapshots:          diag.Flight.Snapshots.Load(),
		DroppedRanges:      diag.Flight.DroppedRanges.Load(),
		Looks:              diag.Flight.Looks.Load(),
		NoLooks:            noLooks,
	}
}
