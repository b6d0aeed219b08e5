// Package gcpause reads when the garbage collector stopped the program. It does
// not stop the program itself.
package gcpause

import (
	"runtime/debug"
	"slices"
	"sync"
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

// buffer is reused, as every kept request asks for the pauses.
var buffer struct {
	sync.Mutex
	debug.GCStats
}

// Recent returns the pauses of the last [Remembered] cycles, oldest first.
func Recent() []Pause { return Since(time.Time{}) }

// Since is [Recent] for the pauses that ended after t.
func Since(t time.Time) (pauses []Pause) {
	buffer.Lock()
	defer buffer.Unlock()
	debug.ReadGCStats(&buffer.GCStats)
	for age, end := range buffer.PauseEnd {
		if !end.After(t) {
			break
		}
		pauses = append(pauses, Pause{buffer.NumGC - int64(age), end.Add(-buffer.Pause[age]), end})
	}
	slices.Reverse(pauses)
	return pauses
}
