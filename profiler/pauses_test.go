package profiler

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/gcpause"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// collect runs n collections, and returns the runtime's totals after them.
func collect(n int) (stats debug.GCStats) {
	for range n {
		runtime.GC()
	}
	debug.ReadGCStats(&stats)
	return stats
}

func TestAWindowHasMorePausesThanTheRuntimeRemembers(t *testing.T) {
	testtool.Slow(t)
	// In a new process the heap is small, and so collections are quick.
	testtool.Run(t, func() {
		debug.SetGCPercent(-1)
		before := collect(1)
		w := testtool.Must(Start())
		for range 6 {
			collect(gcpause.Remembered / 5)
			time.Sleep(2 * samplePeriod)
		}
		after := collect(0)
		p := testtool.Must(w.Stop()).capture

		testtool.Want(t, "pauses", int64(len(p.Pauses)), after.NumGC-before.NumGC)
		var total, previousEnd time.Duration
		for i, pause := range p.Pauses {
			if pause.Cycle != before.NumGC+int64(i)+1 || pause.Start < previousEnd || pause.End > p.Length {
				t.Fatalf("pause %d is %+v, after %v and in a window of %v", i, pause, previousEnd, p.Length)
			}
			total, previousEnd = total+pause.End-pause.Start, pause.End
		}
		if want := after.PauseTotal - before.PauseTotal; total > want || total < want*9/10 {
			t.Errorf("the pauses add up to %v, and the runtime's to %v", total, want)
		}
	})
}

func TestForgottenPausesAreCounted(t *testing.T) {
	testtool.Run(t, func() {
		debug.SetGCPercent(-1)
		collect(1)
		log := newPauseLog(time.Now())
		collect(gcpause.Remembered + 3)
		log.read()
		p := &profile.Profile{Length: time.Hour}
		log.addTo(p)
		testtool.Want(t, "pauses", len(p.Pauses), gcpause.Remembered)
		testtool.WantIn(t, strings.Join(p.Notes, "\n"), "forgot before they could be read: 3.")
	})
}
