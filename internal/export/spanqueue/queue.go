// Package spanqueue puts the SDK's batcher between two accountants. Alone, the
// batcher drops spans without a word, bounds its queue by count and not by size,
// and sends batches of any size.
package spanqueue

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// MaxBytes caps the estimated size of the queued spans.
const MaxBytes = 100 << 20

// Queue is a span processor that never blocks, and counts each span that it loses.
type Queue struct {
	batcher sdktrace.SpanProcessor
	sender  *sender
	limit   int64
	ledger  ledger
}

// New returns a queue in front of exporter. where names the destination in
// messages, and explain makes the exporter's errors fit to print.
func New(exporter sdktrace.SpanExporter, batch otelenv.Batch, where string, explain func(error) string) *Queue {
	q := &Queue{limit: int64(batch.QueueSize), ledger: ledger{where: where}}
	q.sender = newSender(exporter, batch.Timeout, &q.ledger, explain)
	q.batcher = sdktrace.NewBatchSpanProcessor(q.sender,
		// There is room for all that OnEnd lets in, and for ForceFlush's markers.
		sdktrace.WithMaxQueueSize(batch.QueueSize+1024),
		sdktrace.WithMaxExportBatchSize(batch.Size),
		sdktrace.WithBatchTimeout(batch.Delay),
	)
	return q
}

// OnStart does nothing.
func (*Queue) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd queues a sampled span, or counts it as lost.
func (q *Queue) OnEnd(s sdktrace.ReadOnlySpan) {
	if !s.SpanContext().IsSampled() {
		return
	}
	size := sizeOf(s)
	spans, bytes := q.ledger.spans.Add(1), q.ledger.bytes.Add(size)
	switch {
	case q.ledger.closing.Load():
		q.ledger.settle(1, size, 1, "they ended during shutdown")
	case spans > q.limit || bytes > MaxBytes:
		q.ledger.settle(1, size, 1, "the queue is full")
	default:
		q.batcher.OnEnd(s)
	}
}

// ForceFlush exports what is queued, and reports any spans lost meanwhile.
func (q *Queue) ForceFlush(ctx context.Context) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	shutdown := shutdown.Yield(ctx)
	defer context.AfterFunc(shutdown, cancel)()
	before := q.ledger.lost.Load()
	if err := q.batcher.ForceFlush(ctx); err != nil && shutdown.Err() == nil {
		return fmt.Errorf("rangebridge: %d spans are still waiting for %s: %w", q.ledger.spans.Load(), q.ledger.where, err)
	}
	return q.ledger.lossSince(before)
}

// Shutdown exports what it can in the time, and reports every span ever lost.
func (q *Queue) Shutdown(ctx context.Context) error {
	if q.ledger.closing.Swap(true) {
		return nil
	}
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	// The batcher would go on sending after its context ended.
	defer context.AfterFunc(ctx, q.sender.abort)()
	// The ledger has what matters of these two errors.
	_ = shutdown.Await(ctx, func() { _ = q.batcher.Shutdown(context.WithoutCancel(ctx)) })
	q.ledger.close()
	return q.ledger.lossSince(0)
}
