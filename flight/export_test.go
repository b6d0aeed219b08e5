package flight

import (
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// UseClock makes the recorders that the test starts read now. Their loop comes round only by [Tick].
func UseClock(t *testing.T, now func() time.Time) {
	before := timeSource
	timeSource.now, timeSource.byHand = now, true
	t.Cleanup(func() { timeSource = before })
	keep.Set(nil) // an example may have set rules
}

// TickEvery is how often the real loop comes round.
const TickEvery = tickEvery

// Tick is one round of the loop.
func Tick() {
	process.Lock()
	rec := process.recorder
	process.Unlock()
	rec.tick()
}
