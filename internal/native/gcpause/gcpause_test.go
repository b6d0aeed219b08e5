package gcpause

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestTheLastPauseIsTheLastCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	before := time.Now()
	runtime.GC()
	after := time.Now()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)

	pauses := Recent()
	previous, last := pauses[len(pauses)-2], pauses[len(pauses)-1]
	if last.Cycle != int64(stats.NumGC) || previous.Cycle != last.Cycle-1 {
		t.Errorf("cycles %d and %d, after %d collections", previous.Cycle, last.Cycle, stats.NumGC)
	}
	if want := time.Duration(stats.PauseNs[(stats.NumGC-1)%Remembered]); last.End.Sub(last.Start) != want {
		t.Errorf("%+v did not last %v", last, want)
	}
	if last.End.Before(before) || last.End.After(after) {
		t.Errorf("%+v did not end between %v and %v", last, before, after)
	}
}
