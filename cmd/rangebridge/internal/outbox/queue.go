package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
)

const (
	// MaxBytes caps the heap that the waiting spans take. It includes the garbage that Go lets
	// gather on their account, but not the export in progress.
	MaxBytes = 128 << 20
	// maxBatches is enough for MaxBytes of full batches, and for minutes of small ones.
	maxBatches = 4096
	// Delay is the longest that a span waits for its batch to fill.
	Delay = 200 * time.Millisecond
	// stalledAfter is how long a sender may deliver nothing, and still be waited for.
	stalledAfter = 2 * time.Second
)

// Result accounts for every span that was added.
type Result struct {
	Delivered int
	// Overflowed spans found the queue full.
	Overflowed int
	// Undelivered spans were refused, or were still waiting when time ran out.
	Undelivered int
	// Err is the first reason that a batch failed, if there was one.
	Err error
}

// Queue takes spans from one goroutine, and sends them in batches from another. So a slow
// collector or disk need not hold up the reading of the rings.
type Queue struct {
	// MayWait, if set, is asked whether Add may wait a moment for room.
	MayWait func() bool

	filling    batch
	begun      time.Time
	added      int
	overflowed int
	// refusedAt is movedAt as it was when MayWait last refused. It is asked again after the next batch.
	refusedAt *time.Time

	batches chan batch
	bytes   atomic.Int64
	// delivered, movedAt, failure and cutShort are written by the sending goroutine, which may outlast Close.
	delivered atomic.Int64
	// movedAt is when a batch last arrived, or was the first to wait.
	movedAt atomic.Pointer[time.Time]
	failure atomic.Pointer[error]
	// cutShort is the error of the batch that was under way when Close gave up.
	cutShort atomic.Pointer[error]
	// progress gets a value after each batch that arrives. stopped is closed after the last batch.
	progress, stopped chan struct{}
	cancel            context.CancelFunc
}

type batch struct {
	spans []Span
	bytes int
}

// Start returns a Queue that goes on after a batch fails. It calls onFailure for the first
// that does, on another goroutine.
func Start(send Sender, onFailure func(error)) *Queue {
	ctx, cancel := context.WithCancel(context.Background())
	q := &Queue{batches: make(chan batch, maxBatches), progress: make(chan struct{}, 1), stopped: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(q.stopped)
		for b := range q.batches {
			taken, err := send(ctx, b.spans)
			q.delivered.Add(int64(taken))
			if now := time.Now(); taken > 0 {
				q.movedAt.Store(&now)
			}
			q.bytes.Add(-int64(b.bytes))
			if ctx.Err() != nil {
				if err != nil {
					q.cutShort.Store(&err)
				}
				return
			}
			if err != nil && q.failure.CompareAndSwap(nil, &err) {
				onFailure(err)
			}
			if taken > 0 && len(q.progress) == 0 {
				q.progress <- struct{}{}
			}
		}
	}()
	return q
}

// Add queues a span, or counts it if there is no room. It waits for room only while batches are
// arriving, and MayWait allows it.
func (q *Queue) Add(s Span) {
	size := s.Footprint()
	for int(q.bytes.Load())+q.filling.bytes+size > MaxBytes/heapgrowth.PerLiveByte || len(q.batches) == maxBatches {
		if !q.wait() {
			q.overflowed++
			return
		}
	}
	if len(q.filling.spans) == 0 {
		q.begun = time.Now()
	}
	q.added++
	q.filling = batch{append(q.filling.spans, s), q.filling.bytes + size}
	if len(q.filling.spans) == BatchSpans || q.filling.bytes >= BatchBytes {
		q.flush()
	}
}

// wait reports false at once if it is no use, or not allowed.
func (q *Queue) wait() bool {
	moved := q.movedAt.Load()
	if q.MayWait == nil || moved == nil || moved == q.refusedAt || time.Since(*moved) > stalledAfter {
		return false
	}
	if !q.MayWait() {
		q.refusedAt = moved
		return false
	}
	time.Sleep(time.Millisecond)
	return true
}

// Tick sends a batch that has waited long enough. While others wait, it may as well fill.
func (q *Queue) Tick() {
	if len(q.filling.spans) > 0 && len(q.batches) == 0 && time.Since(q.begun) >= Delay {
		q.flush()
	}
}

// flush cannot block, since Add begins a batch only if there is room for it.
func (q *Queue) flush() {
	if now := time.Now(); q.bytes.Load() == 0 {
		q.movedAt.Store(&now)
	}
	q.bytes.Add(int64(q.filling.bytes))
	q.batches <- q.filling
	q.filling = batch{spans: make([]Span, 0, len(q.filling.spans))}
}

// Close sends what is left. It gives up when ctx is done, or when nothing has arrived for
// as long as patience.
func (q *Queue) Close(ctx context.Context, patience time.Duration) Result {
	if len(q.filling.spans) > 0 {
		q.flush()
	}
	close(q.batches)
	var err error
	for more := true; more && err == nil; {
		select {
		case <-q.progress:
		case <-q.stopped:
			more = false
		case <-ctx.Done():
			err = errors.New("a signal ended the wait")
		case <-time.After(patience):
			err = fmt.Errorf("none was taken for %v (SOT_SHUTDOWN_TIMEOUT)", patience)
		}
	}
	// The request that was under way may have been taken in part.
	q.cancel()
	select {
	case <-q.stopped:
	case <-time.After(time.Second): // a write to a pipe cannot be cancelled
	}
	if first := q.failure.Load(); first != nil {
		err = *first
	} else if cause := q.cutShort.Load(); cause != nil && err != nil {
		err = fmt.Errorf("%w: %w", err, *cause)
	}
	delivered := int(q.delivered.Load())
	return Result{Delivered: delivered, Overflowed: q.overflowed, Undelivered: q.added - delivered, Err: err}
}
