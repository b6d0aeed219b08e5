package diag

import "sync/atomic"

// What bridge.Status gives for packages that it does not import.
var (
	// WindowOpen says that a profiler window is recording.
	WindowOpen atomic.Bool
	// LostSpans counts ended, sampled spans that no collector accepted.
	LostSpans atomic.Uint64
	// DroppedTasks counts overlapped tasks that an ITT collector was too slow for.
	DroppedTasks atomic.Uint64
)

// Flight is the state of the flight recorders. bridge.Report describes each field.
var Flight struct {
	KeptRequests, SkippedRequests, AbandonedRequests, UnfinishedRequests atomic.Uint64
	Snapshots, DroppedRanges, Looks                                      atomic.Uint64
	// NoLooks holds a string.
	NoLooks atomic.Value

	HeldBytes atomic.Int64
}
