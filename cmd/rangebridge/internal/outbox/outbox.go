// Package outbox sends spans in batches from a goroutine of its own, so that a slow
// collector or disk never holds up the reading of the rings.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/importer"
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
)

// Result accounts for every span that was added.
type Result struct {
	Delivered int
	// Overflowed spans found the outbox full.
	Overflowed int
	// Undelivered spans were refused, or were still waiting when time ran out.
	Undelivered int
	// Err is the first reason that a batch failed, if there was one.
	Err error
}

// Outbox takes spans from one goroutine.
type Outbox struct {
	filling    batch
	begun      time.Time
	added      int
	overflowed int

	batches chan batch
	bytes   atomic.Int64
	// delivered, failure and cutShort are written by the sending goroutine, which may outlast Close.
	delivered atomic.Int64
	failure   atomic.Pointer[error]
	// cutShort is the error of the batch that was under way when Close gave up.
	cutShort atomic.Pointer[error]
	// progress gets a value after each batch that arrives. stopped is closed after the last batch.
	progress, stopped chan struct{}
	cancel            context.CancelFunc
}

type batch struct {
	spans []importer.Span
	bytes int
}

// Start returns an Outbox that goes on after a batch fails. It calls onFailure for the first
// that does, on another goroutine.
func Start(send importer.Sender, onFailure func(error)) *Outbox {
	ctx, cancel := context.WithCancel(context.Background())
	o := &Outbox{batches: make(chan batch, maxBatches), progress: make(chan struct{}, 1), stopped: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(o.stopped)
		for b := range o.batches {
			taken, err := send(ctx, b.spans)
			o.delivered.Add(int64(taken))
			o.bytes.Add(-int64(b.bytes))
			if ctx.Err() != nil {
				if err != nil {
					o.cutShort.Store(&err)
				}
				return
			}
			if err != nil && o.failure.CompareAndSwap(nil, &err) {
				onFailure(err)
			}
			if taken > 0 && len(o.progress) == 0 {
				o.progress <- struct{}{}
			}
		}
	}()
	return o
}

// Add queues a span, or counts it if there is no room. It never waits.
func (o *Outbox) Add(s importer.Span) {
	size := s.Footprint()
	if int(o.bytes.Load())+o.filling.bytes+size > MaxBytes/heapgrowth.PerLiveByte || len(o.batches) == maxBatches {
		o.overflowed++
		return
	}
	if len(o.filling.spans) == 0 {
		o.begun = time.Now()
	}
	o.added++
	o.filling = batch{append(o.filling.spans, s), o.filling.bytes + size}
	if len(o.filling.spans) == importer.BatchSpans || o.filling.bytes >= importer.BatchBytes {
		o.flush()
	}
}

// Tick sends a batch that has waited long enough. While others wait, it may as well fill.
func (o *Outbox) Tick() {
	if len(o.filling.spans) > 0 && len(o.batches) == 0 && time.Since(o.begun) >= Delay {
		o.flush()
	}
}

// flush cannot block, since Add begins a batch only if there is room for it.
func (o *Outbox) flush() {
	o.bytes.Add(int64(o.filling.bytes))
	o.batches <- o.filling
	o.filling = batch{spans: make([]importer.Span, 0, len(o.filling.spans))}
}

// Close sends what is left. It gives up when ctx is done, or when nothing has arrived for
// as long as patience.
func (o *Outbox) Close(ctx context.Context, patience time.Duration) Result {
	if len(o.filling.spans) > 0 {
		o.flush()
	}
	close(o.batches)
	var err error
	for more := true; more && err == nil; {
		select {
		case <-o.progress:
		case <-o.stopped:
			more = false
		case <-ctx.Done():
			err = errors.New("a signal ended the wait")
		case <-time.After(patience):
			err = fmt.Errorf("none was taken for %v (SOT_SHUTDOWN_TIMEOUT)", patience)
		}
	}
	// The request that was under way may have been taken in part.
	o.cancel()
	select {
	case <-o.stopped:
	case <-time.After(time.Second): // a write to a pipe cannot be cancelled
	}
	if first := o.failure.Load(); first != nil {
		err = *first
	} else if cause := o.cutShort.Load(); cause != nil && err != nil {
		err = fmt.Errorf("%w: %w", err, *cause)
	}
	delivered := int(o.delivered.Load())
	return Result{Delivered: delivered, Overflowed: o.overflowed, Undelivered: o.added - delivered, Err: err}
}
