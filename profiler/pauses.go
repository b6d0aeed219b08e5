package profiler

import (
	"fmt"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/gcpause"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// maxPauses caps a window's pauses, at 24 bytes each.
const maxPauses = 1_000_000

// pauseLog copies the collector's pauses out of the runtime before that forgets them.
// One goroutine at a time may use it.
type pauseLog struct {
	opened time.Time
	// lastCycle is the last one that was copied, or that ended before the window.
	lastCycle          int64
	pauses             []profile.Pause
	forgotten, dropped int64
}

func newPauseLog(opened time.Time) *pauseLog {
	l := &pauseLog{opened: opened}
	if recent := gcpause.Recent(); len(recent) > 0 {
		l.lastCycle = recent[len(recent)-1].Cycle
	}
	return l
}

// keepUp is given the number of cycles so far, and reads the pauses if many are waiting.
func (l *pauseLog) keepUp(cycles int64) {
	if cycles-l.lastCycle >= gcpause.Remembered/16 {
		l.read()
	}
}

func (l *pauseLog) read() {
	opened := l.wallOpening()
	for _, p := range gcpause.Recent() {
		if p.Cycle <= l.lastCycle {
			continue
		}
		l.forgotten += p.Cycle - l.lastCycle - 1
		l.lastCycle = p.Cycle
		if len(l.pauses) == maxPauses {
			l.dropped++
			continue
		}
		l.pauses = append(l.pauses, profile.Pause{Start: p.Start.Sub(opened), End: p.End.Sub(opened), Cycle: p.Cycle})
	}
}

// wallOpening returns when the window opened by the wall clock as it is now, which may
// have been set since.
func (l *pauseLog) wallOpening() time.Time {
	now := time.Now()
	return now.Round(0).Add(-now.Sub(l.opened))
}

// addTo gives p the pauses that were read, in order and inside its length.
func (l *pauseLog) addTo(p *profile.Profile) {
	var previousEnd time.Duration
	for _, pause := range l.pauses {
		pause.Start, pause.End = max(pause.Start, previousEnd), min(pause.End, p.Length)
		if pause.Start <= pause.End {
			p.Pauses = append(p.Pauses, pause)
			previousEnd = pause.End
		}
	}
	p.Note(l.forgotten, "GC pauses that the runtime forgot before they could be read")
	p.Note(l.dropped, fmt.Sprintf("GC pauses dropped past the window's cap of %d", maxPauses))
}
