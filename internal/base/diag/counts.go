package diag

import "sync/atomic"

// The counts that bridge.Status gives for packages that it does not import.
var (
	// LostSpans counts ended, sampled spans that no collector accepted.
	LostSpans atomic.Uint64
	// DroppedTasks counts overlapped tasks that an ITT collector was too slow for.
	DroppedTasks atomic.Uint64
)
