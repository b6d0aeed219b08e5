package spanqueue

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// quiet is the least time between two reports of loss.
const quiet = time.Minute

// ledger accounts for each span from its end until it is delivered or lost.
type ledger struct {
	where        string
	spans, bytes atomic.Int64 // waiting
	lost         atomic.Int64
	closing      atomic.Bool
	said         atomic.Int64 // lost, at the last report
	cause        atomic.Pointer[string]
	reported     atomic.Pointer[time.Time]
}

// settle takes spans off the books, of which some were lost.
func (l *ledger) settle(spans, bytes, lost int64, cause string) {
	l.bytes.Add(-bytes)
	// Below zero, close has already written these off.
	if left := l.spans.Add(-spans); lost == 0 || left < 0 {
		return
	}
	l.lose(lost, cause)
	last := l.reported.Load()
	if l.closing.Load() || last != nil && time.Since(*last) < quiet {
		return
	}
	if now := time.Now(); l.reported.CompareAndSwap(last, &now) {
		l.report("; further losses are reported once a minute")
	}
}

func (l *ledger) report(suffix string) {
	if lost := l.lost.Load(); l.said.Swap(lost) != lost {
		diag.Warnf("%s%s", l.describe(lost), suffix)
	}
}

func (l *ledger) lose(spans int64, cause string) {
	if old := l.cause.Load(); old == nil || *old != cause {
		kept := cause
		l.cause.Store(&kept)
	}
	l.lost.Add(spans)
	diag.LostSpans.Add(uint64(spans))
}

// close writes off whatever is still waiting, and reports the total, since many
// programs drop Shutdown's error.
func (l *ledger) close() {
	if left := l.spans.Swap(0); left > 0 {
		cause := "time ran out at shutdown"
		if last := l.cause.Load(); last != nil {
			cause = *last
		}
		l.lose(left, cause)
	}
	l.report("")
}

func (l *ledger) lossSince(before int64) error {
	if lost := l.lost.Load() - before; lost > 0 {
		return fmt.Errorf("rangebridge: %s", l.describe(lost))
	}
	return nil
}

func (l *ledger) describe(lost int64) string {
	return fmt.Sprintf("%d spans were lost on the way to %s: %s", lost, l.where, *l.cause.Load())
}
