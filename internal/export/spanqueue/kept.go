package spanqueue

import (
	"context"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/shutdown"
)

const (
	// MaxKeptBytes is [MaxBytes] for the spans of kept requests.
	MaxKeptBytes = 64 << 20
	// keptHeadroom is more than the recorder sends between two flushes, once that is packed.
	keptHeadroom = 16 << 20
)

// Kept returns the processor for the spans of the flight recorder's kept requests. They wait
// in a lane of their own, so each of their batches waits for at most one batch of sampled spans.
// q's ForceFlush and Shutdown cover them too.
func (q *Queue) Kept() sdktrace.SpanProcessor { return keptProcessor{q} }

type keptProcessor struct{ *Queue }

func (k keptProcessor) OnEnd(s sdktrace.ReadOnlySpan) { k.add(&k.kept, s) }

// ForceFlush starts the export of both lanes, but waits only until the recorder may send more.
// It does not wait for an exporter that is stuck, since the recorder may have another to feed.
func (k keptProcessor) ForceFlush(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sampled.hurry()
	k.kept.hurry()
	for k.kept.bytes > k.kept.maxBytes-keptHeadroom && !k.stuck {
		oldest := k.kept.batches[0]
		k.mu.Unlock()
		select {
		case <-oldest.done:
		case <-shutdown.Yield(ctx).Done():
		case <-ctx.Done():
		case <-time.After(k.stuckAfter):
		}
		k.mu.Lock()
		if ctx.Err() != nil || shutdown.Yield(ctx).Err() != nil {
			return ctx.Err()
		}
		k.stuck = len(k.kept.batches) > 0 && k.kept.batches[0] == oldest
	}
	return nil
}
