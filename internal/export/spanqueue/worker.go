package spanqueue

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const outOfTime = "time ran out at shutdown"

// run exports both lanes side by side, so that the wait for one's answers costs the other nothing. It
// returns when the queue is closing and empty, or ctx is done. ctx is not that of any flush: one that
// gives up must not take a batch with it.
func (q *Queue) run(ctx context.Context) {
	defer close(q.stopped)
	defer q.exporter.Close()
	ofKept := make(chan string)
	go func() { ofKept <- q.export(ctx, &q.kept) }()
	q.writeOff(cmp.Or(q.export(ctx, &q.sampled), <-ofKept, outOfTime))
}

// export exports a lane's batches. If ctx ended during one that failed, it returns why.
func (q *Queue) export(ctx context.Context, l *lane) (cause string) {
	var answerTime time.Duration // of the latest export
	for ctx.Err() == nil && q.hasTimeFor(answerTime) {
		b := q.take(l)
		if b == nil {
			break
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
	return cause
}

// hasTimeFor reports whether an export that takes about this long would be answered before
// Shutdown gives up. Nobody could say whether a later one arrived. One slow answer may be
// an outage that is over, so the first half of Shutdown's time is always used.
func (q *Queue) hasTimeFor(answerTime time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.closing || time.Until(q.deadline) > min(answerTime*3/2, q.deadline.Sub(q.closingAt)/2)
}

// take waits for a lane's oldest batch to fall due. It returns nil when no more will come.
func (q *Queue) take(l *lane) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		var due <-chan time.Time
		switch {
		case len(l.batches) > 0 && time.Until(l.batches[0].due) <= 0:
			l.batches[0].taken = true
			return l.batches[0]
		case len(l.batches) > 0:
			due = time.After(time.Until(l.batches[0].due))
		case q.closing:
			return nil
		}
		q.mu.Unlock()
		select {
		case <-l.wake:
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
	unanswered := 0
	for _, l := range lanes {
		if len(l.batches) > 0 && l.batches[0].taken {
			unanswered += len(l.batches[0].spans)
		}
	}
	if unanswered > 0 {
		cause += fmt.Sprintf(", with %d unanswered, which may yet arrive", unanswered)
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
