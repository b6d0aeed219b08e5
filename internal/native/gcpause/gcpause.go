// Package gcpause reads when the garbage collector stopped the program. It does
// not stop the program itself.
package gcpause

import (
	"runtime/debug"
	"time"
)

// Remembered is how many cycles the runtime keeps the pauses of.
const Remembered = 256

// Pause is the time for which one cycle stopped the world. The runtime gives the sum
// of the cycle's two stops, and the end of the second.
type Pause struct {
	// Cycle counts from 1, as GODEBUG=gctrace=1 does.
	Cycle int64
	// Start and End are on the wall clock only.
	Start, End time.Time
}

// Recent returns the pauses of the last [Remembered] cycles, oldest first.
func Recent() []Pause {
	var stats debug.GCStats
	debug.ReadGCStats(&stats)
	pauses := make([]Pause, len(stats.Pause))
	for age, end := range stats.PauseEnd {
		pauses[len(pauses)-1-age] = Pause{stats.NumGC - int64(age), end.Add(-stats.Pause[age]), end}
	}
	return pauses
}
