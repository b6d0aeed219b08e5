package flight

import (
	"context"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// next is flushed at either of these. The SDK's batcher queues 2,048 spans, and sampled ones need that room too.
const (
	flushSpans = 512
	flushBytes = 4 << 20
)

// pace decides when a processor flushes next. Flushing holds the sender back, so kept requests wait whole in
// the recorder, and do not overflow next's queue.
type pace struct {
	unflushedSpans, unflushedBytes atomic.Int64
	// unflushed says that part of a kept request may be waiting for its batch to fill.
	unflushed, flushing atomic.Bool
}

// sent counts a kept span of that size, and flushes next once flushSpans or flushBytes is reached.
func (p *processor) sent(by *sender, bytes int) {
	p.unflushed.Store(true)
	if spans, bytes := p.unflushedSpans.Add(1), p.unflushedBytes.Add(int64(bytes)); spans < flushSpans && bytes < flushBytes {
		return
	}
	p.unflushedSpans.Store(0)
	p.unflushedBytes.Store(0)
	by.heldBack.Store(true)
	defer by.heldBack.Store(false)
	p.flush()
}

// flushSoon gets what was kept out of the process, so that a crash does not lose it. It does not wait.
func (p *processor) flushSoon() {
	if p.unflushed.Load() && !p.flushing.Swap(true) {
		background.Go(func() {
			defer p.flushing.Store(false)
			recoverPanic(p.flush)
		})
	}
}

func (p *processor) flush() {
	p.unflushed.Store(false)
	// The SDK's batcher would drop its batch if the flush's own context ended. next reports its own losses.
	_ = p.next.ForceFlush(shutdown.ForRoom(shutdown.WithYield(context.Background(), p.stopped)))
}
