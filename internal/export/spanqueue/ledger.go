package spanqueue

import (
	"fmt"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// reportEvery is the least time between two reports of loss.
const reportEvery = time.Minute

// ledger counts the spans that a queue loses, and tells the user.
type ledger struct {
	where string

	mu         sync.Mutex
	lost       int64
	cause      string // of the latest loss
	reported   int64  // lost, at the latest report
	reportedAt time.Time
}

// add counts lost spans. A later report covers them.
func (l *ledger) add(spans int, cause string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost += int64(spans)
	l.cause = cause
	diag.LostSpans.Add(uint64(spans))
}

// reportIfDue warns of new losses, unless it did so within the last minute.
func (l *ledger) reportIfDue() { l.report(reportEvery, "; further losses are reported once a minute") }

// reportTotal warns of new losses now, since many programs drop Shutdown's error.
func (l *ledger) reportTotal() { l.report(0, "") }

func (l *ledger) report(pause time.Duration, suffix string) {
	l.mu.Lock()
	if l.lost == l.reported || time.Since(l.reportedAt) < pause {
		l.mu.Unlock()
		return
	}
	l.reported, l.reportedAt = l.lost, time.Now()
	text := l.describe(l.lost)
	l.mu.Unlock()
	diag.Warnf("%s%s", text, suffix)
}

func (l *ledger) total() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// lossSince describes the spans lost since the total was before. It is nil if none was.
func (l *ledger) lossSince(before int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == before {
		return nil
	}
	return fmt.Errorf("rangebridge: %s", l.describe(l.lost-before))
}

func (l *ledger) describe(lost int64) string {
	return fmt.Sprintf("%d spans were lost on the way to %s: %s", lost, l.where, l.cause)
}
