package spanqueue

import (
	"context"
	"time"

	"github.com/rangebridge/rangebridge/internal/shutdown"
)

const (
	// MaxKeptBytes is [MaxBytes] for the spans of kept requests.
	MaxKeptBytes = 64 << 20
	// keptHeadroom is more than the recorder sends between two flushes, once that is packed.
	keptHeadroom = 16 << 20
	// promptDelay is short enough that a kept request needs no flush to be out within a second.
	promptDelay = 250 * time.Millisecond
)

// ShareRecorder says that the recorder also feeds another queue, which must not pay for this
// one's outage. So q holds the recorder back only while its exports are prompt.
func (q *Queue) ShareRecorder() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shared, q.stuckAfter = true, promptDelay
}

// isCrowded reports whether the recorder should wait before it sends more. q.mu must be held.
func (q *Queue) isCrowded() bool { return q.kept.bytes > q.kept.maxBytes-keptHeadroom }

// awaitRoom starts the export of both lanes, but waits only until the recorder may send more.
// It does not wait for an exporter that is stuck, since the recorder may have another to feed.
func (q *Queue) awaitRoom(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.prompt {
		q.sampled.hurry()
		q.kept.hurry()
	}
	for q.isCrowded() && !q.stuck {
		oldest := q.kept.batches[0]
		q.mu.Unlock()
		select {
		case <-oldest.done:
		case <-shutdown.Yield(ctx).Done():
		case <-ctx.Done():
		case <-time.After(q.stuckAfter):
		}
		q.mu.Lock()
		if ctx.Err() != nil || shutdown.Yield(ctx).Err() != nil {
			return ctx.Err()
		}
		q.stuck = len(q.kept.batches) > 0 && q.kept.batches[0] == oldest
	}
	return nil
}
