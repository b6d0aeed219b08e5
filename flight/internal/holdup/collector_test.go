package holdup

import (
	"runtime"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/why"
)

func TestACollectionCountsOnlyInItsOwnWindow(t *testing.T) {
	m := NewMonitor(time.Now())
	m.Forget()
	origin := time.Now()
	runtime.GC()
	m.Forget()
	collected := time.Since(origin)
	if took := m.Collecting(origin, why.Stretch{To: collected}); took <= 0 || took > collected {
		t.Errorf("a collection of %v took the processors for %v", collected, took)
	}
	if took := m.Collecting(origin, why.Stretch{From: time.Hour, To: 2 * time.Hour}); took != 0 {
		t.Errorf("%v of it is in a later window", took)
	}
}
