package holdup

import (
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/why"
)

func TestAskingOftenHidesNoHoldup(t *testing.T) {
	origin := time.Now()
	m := NewMonitor(origin)
	m.Sleep(0)
	const length = 8 * why.LongestTurn
	for time.Since(origin) < length { // the process is busy, and the sleeper never wakes
		m.During(origin, why.Stretch{})
	}
	var found time.Duration
	for _, h := range m.During(origin, why.Stretch{To: time.Hour}) {
		found += h.Length()
	}
	if found < length/2 {
		t.Errorf("%v of %v was noted", found, length)
	}
}
