// Package spanqueue holds ended spans until they are exported. It stands in for the
// SDK's batcher, which drops spans without a word, bounds its queue by count and not
// by size, and sends batches of any size.
//
// Every sampled span given to a queue is delivered, or counted in [diag.LostSpans], by
// the time that Shutdown returns. One given later is counted at once. An export that
// Shutdown could not wait for is counted, and taken off the count if it is then accepted.
package spanqueue

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/grace"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/spanpack"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

const (
	// MaxBytes caps the heap that the queued spans take, apart from those of kept requests. It
	// includes the garbage that Go lets gather on their account, but not the export in progress.
	MaxBytes = 100 << 20
)

// Queue is a span processor that never blocks, and counts each span that it loses.
// Each of its two lanes has a goroutine that exports its batches.
type Queue struct {
	exporter Exporter
	ledger   ledger
	// stuckAfter is longer than an export can take, if the exporter keeps to its timeout.
	stuckAfter time.Duration
	// prompt says that batches fall due so soon that the recorder's flush would only split a request.
	prompt bool

	abort   context.CancelFunc // ends the retries of the exports in progress, and the goroutines
	stopped chan struct{}      // closed when they have returned

	mu            sync.Mutex
	sampled, kept lane
	closing       bool
	// stuck says that a flush waited for stuckAfter in vain, and no export has ended since.
	// A queue that is shared, by [Queue.ShareRecorder], stays so until it has room.
	stuck, shared bool
	// closingAt is when Shutdown began, and deadline when it gives up.
	closingAt, deadline time.Time
}

// New returns a running queue in front of exporter, which Shutdown closes.
func New(exporter Exporter, settings otelenv.Batch) *Queue {
	newLane := func(maxSpans, maxBytes int, overflow lossKind, cause string) lane {
		// Half of a small lane stays free for the spans that end during an export.
		batchSize := max(1, min(settings.Size, maxSpans/2))
		return lane{
			maxSpans: maxSpans, maxBytes: maxBytes / heapgrowth.PerLiveByte, batchSize: batchSize, delay: settings.Delay,
			overflow: overflow, overflowCause: cause, wake: make(chan struct{}, 1),
		}
	}
	q := &Queue{
		exporter:   exporter,
		ledger:     ledger{where: exporter.String()},
		stuckAfter: 3 * settings.Timeout,
		prompt:     settings.Delay <= promptDelay,
		stopped:    make(chan struct{}),
		sampled:    newLane(settings.QueueSize, MaxBytes, queueFull, "the queue is full"),
		kept:       newLane(math.MaxInt, MaxKeptBytes, keptLaneFull, "the lane for kept requests is full"),
	}
	ctx, abort := context.WithCancel(context.Background())
	q.abort = abort
	background.Go(func() { q.run(ctx) })
	return q
}

// OnStart does nothing.
func (*Queue) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd queues a sampled span, or counts it as lost. Those that the flight recorder kept have a
// lane of their own.
func (q *Queue) OnEnd(s sdktrace.ReadOnlySpan) {
	if sdkspan.IsKept(s) {
		q.add(&q.kept, s)
	} else {
		q.add(&q.sampled, s)
	}
}

func (q *Queue) add(l *lane, s sdktrace.ReadOnlySpan) {
	if !s.SpanContext().IsSampled() {
		return
	}
	scratch, _ := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	*scratch = spanpack.Append((*scratch)[:0], s)

	q.mu.Lock()
	defer q.mu.Unlock()
	data, size := *scratch, 0
	// Only a span that has room is copied, and that outside the lock.
	if l.hasRoom(len(data)) {
		q.mu.Unlock()
		data, size = slices.Clone(data), sdkspan.Size(s)
		q.mu.Lock()
	}
	switch {
	case q.closing:
		q.ledger.add(endedLate, 1, "they ended during shutdown")
	case l.hasRoom(cap(data)):
		l.push(data, spanpack.OriginOf(s), size)
	default:
		q.ledger.add(l.overflow, 1, l.overflowCause)
		q.ledger.reportIfDue()
	}
}

// scratches holds buffers in which to pack a span.
var scratches = sync.Pool{New: func() any {
	scratch := make([]byte, 0, 1024)
	return &scratch
}}

// ForceFlush exports what is queued, and reports any spans lost meanwhile. One that
// gives up leaves the queue as it was.
func (q *Queue) ForceFlush(ctx context.Context) error {
	if shutdown.IsForRoom(ctx) {
		return q.awaitRoom(ctx)
	}
	before := q.ledger.total()
	var awaited []*batch
	q.mu.Lock()
	for _, l := range []*lane{&q.sampled, &q.kept} {
		if b := l.newest(); b != nil {
			l.hurry()
			awaited = append(awaited, b)
		}
	}
	q.mu.Unlock()

	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	for _, b := range awaited {
		select {
		case <-b.done:
		case <-shutdown.Yield(ctx).Done(): // Shutdown takes the spans over
		case <-ctx.Done():
			q.mu.Lock()
			waiting := q.sampled.spans + q.kept.spans
			q.mu.Unlock()
			return fmt.Errorf("rangebridge: %d spans are still waiting for %v: %w", waiting, q.exporter, ctx.Err())
		}
	}
	return q.ledger.lossSince(before)
}

// Shutdown exports what it can in the time, and reports every span ever lost. A second
// call does nothing.
func (q *Queue) Shutdown(ctx context.Context) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	if !q.close(ctx) {
		return nil
	}
	select {
	case <-q.stopped:
	case <-ctx.Done():
	}
	q.abort()
	// An exporter that is between attempts returns at once, with the cause. The callers
	// of Shutdown may wait for no more than the whole grace.
	select {
	case <-q.stopped:
	case <-time.After(grace.Period / 2):
		q.writeOff(outOfTime) // the collector is slow, or the exporter is stuck, as on a full pipe
	}
	q.ledger.reportTotal()
	return q.ledger.lossSince(tally{})
}

// close makes all that is queued due, by the deadline of ctx. It reports whether q was open.
func (q *Queue) close(ctx context.Context) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closing {
		return false
	}
	q.closing, q.closingAt = true, time.Now()
	q.deadline, _ = ctx.Deadline()
	q.sampled.hurry()
	q.kept.hurry()
	return true
}
