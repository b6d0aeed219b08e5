package flight

import (
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// UseClock makes the recorders that the test starts read now. Their loop comes round only by [Tick].
func UseClock(t *testing.T, now func() time.Time, watched bool) {
	before := timeSource
	timeSource.now, timeSource.byHand, timeSource.unwatched = now, true, !watched
	timeSource.patience = time.Minute
	t.Cleanup(func() { timeSource = before })
	keep.Set(nil) // an example may have set rules
}

// UseRealPatience has a request wait for an errand only as long as it does outside tests. Call it before any span.
func UseRealPatience() { process.latest.Load().patience = errandPatience }

// TickEvery is how often the real loop comes round.
const TickEvery = tickEvery

// Tick is one round of the loop.
func Tick() {
	process.Lock()
	rec := process.recorder
	process.Unlock()
	rec.tick()
}

// MostLooks is the cap on looks in that time, with those for the first snapshots of one name.
func MostLooks(d time.Duration) float64 { return lookBurst + looksPerSecond*d.Seconds() + 50 }
