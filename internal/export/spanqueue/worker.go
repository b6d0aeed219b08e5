package spanqueue

import (
	"context"
	"fmt"
	"time"
)

const outOfTime = "time ran out at shutdown"

// run exports batches until the queue is closing and empty, or ctx is done. ctx is not
// that of any flush: one that gives up must not take a batch with it.
func (q *Queue) run(ctx context.Context) {
	defer close(q.stopped)
	defer q.exporter.Close()
	cause, first, second := outOfTime, &q.kept, &q.sampled
	var answerTime time.Duration // of the latest export
	for ctx.Err() == nil && q.hasTimeFor(answerTime) {
		l, b := q.take(first, second)
		if b == nil {
			return
		}
		if l == first {
			first, second = second, first
		}
		began := time.Now()
		lost, err := q.exporter.Export(ctx, b.unpack())
		answerTime = 0
		if lost < len(b.spans) {
			answerTime = time.Since(began)
		}
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("%s: %w", outOfTime, err)
			cause = err.Error()
		}
		q.settle(l, b, lost, err)
	}
	q.writeOff(cause)
}

// hasTimeFor reports whether an export that takes about this long would be answered before
// Shutdown gives up. Nobody could say whether a later one arrived. One slow answer may be
// an outage that is over, so the first half of Shutdown's time is always used.
func (q *Queue) hasTimeFor(answerTime time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.closing || time.Until(q.deadline) > min(answerTime*3/2, q.deadline.Sub(q.closingAt)/2)
}

// take waits for a lane's oldest batch to fall due, and prefers the earlier lanes. It
// returns nil when no more will come.
func (q *Queue) take(lanes ...*lane) (*lane, *batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		var soonest time.Duration
		for _, l := range lanes {
			if len(l.batches) == 0 {
				continue
			}
			oldest := l.batches[0]
			wait := time.Until(oldest.due)
			if wait <= 0 {
				oldest.taken = true
				return l, oldest
			}
			if soonest == 0 || wait < soonest {
				soonest = wait
			}
		}
		var due <-chan time.Time
		if soonest > 0 {
			due = time.After(soonest)
		} else if q.closing {
			return nil, nil
		}
		q.mu.Unlock()
		select {
		case <-q.wake:
		case <-due:
		}
		q.mu.Lock()
	}
}

// settle removes b, which is l's oldest batch, and of which lost spans were lost because of err.
func (q *Queue) settle(l *lane, b *batch, lost int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(l.batches) == 0 { // Shutdown has written it off
		q.ledger.arrivedLate(len(b.spans) - lost)
		return
	}
	if lost > 0 {
		q.ledger.add(exportFailed, lost, err.Error())
	}
	if !q.closing {
		q.ledger.reportIfDue()
	}
	l.removeOldest()
	q.stuck = q.stuck && q.shared && q.isCrowded()
}

// writeOff counts all that is queued as lost. The queue must be closing.
func (q *Queue) writeOff(cause string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lanes := []*lane{&q.sampled, &q.kept}
	for _, l := range lanes {
		if len(l.batches) > 0 && l.batches[0].taken {
			cause += fmt.Sprintf(", with an export of %d unanswered, which may yet arrive", len(l.batches[0].spans))
		}
	}
	if spans := q.sampled.spans + q.kept.spans; spans > 0 {
		q.ledger.add(exportFailed, spans, cause)
	}
	for _, l := range lanes {
		for len(l.batches) > 0 {
			l.removeOldest()
		}
	}
}
