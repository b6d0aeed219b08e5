package spanqueue

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// reportEvery is the least time between two reports of loss.
const reportEvery = time.Minute

// A lossKind is a way to lose a span.
type lossKind int

const (
	exportFailed lossKind = iota
	queueFull
	keptLaneFull
	endedLate
	lossKinds
)

// tally holds a number of spans for each kind of loss.
type tally [lossKinds]int64

// ledger counts the spans that a queue loses, and tells the user.
type ledger struct {
	where string

	mu         sync.Mutex
	lost       tally
	causes     [lossKinds]string // the latest of each kind
	reported   tally             // lost, at the latest report
	reportedAt time.Time
}

// add counts lost spans. A later report covers them.
func (l *ledger) add(kind lossKind, spans int, cause string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost[kind] += int64(spans)
	l.causes[kind] = cause
	diag.LostSpans.Add(uint64(spans))
}

// arrivedLate takes spans off the process's count. The ledger's last report is out, and said that they might arrive.
func (*ledger) arrivedLate(spans int) { diag.LostSpans.Add(-uint64(spans)) }

// reportIfDue warns of new losses, unless it did so within the last minute.
func (l *ledger) reportIfDue() { l.report(reportEvery, "; further losses are reported once a minute") }

// reportTotal warns of new losses now, since many programs drop Shutdown's error.
func (l *ledger) reportTotal() { l.report(0, "") }

func (l *ledger) report(pause time.Duration, suffix string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost != l.reported && time.Since(l.reportedAt) >= pause {
		l.reported, l.reportedAt = l.lost, time.Now()
		diag.Warnf("%s%s", l.describe(tally{}), suffix)
	}
}

func (l *ledger) total() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// lossSince describes the spans lost since the total was before. It is nil if none was.
func (l *ledger) lossSince(before tally) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == before {
		return nil
	}
	return fmt.Errorf("rangebridge: %s", l.describe(before))
}

// describe gives each kind's share if there are several, so that a full queue does not
// hide the outage that filled it. l.mu must be held.
func (l *ledger) describe(before tally) string {
	var total int64
	var causes, shares []string
	for kind, cause := range l.causes {
		if n := l.lost[kind] - before[kind]; n > 0 {
			total += n
			causes = append(causes, cause)
			shares = append(shares, fmt.Sprintf("%s (%d of them)", cause, n))
		}
	}
	if len(causes) > 1 {
		causes = shares
	}
	return fmt.Sprintf("%d spans were lost on the way to %s: %s", total, l.where, strings.Join(causes, "; "))
}
