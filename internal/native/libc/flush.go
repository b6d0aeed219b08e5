package libc

import (
	"context"
	"sync"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/grace"
)

// flusher runs one flush at a time, so stuck ones hold one thread between them.
type flusher struct {
	flush func()

	running sync.Mutex // held during a flush
	mu      sync.Mutex
	next    chan struct{} // closed when the flush that has yet to start is over
}

var stdio = flusher{flush: Flush}

// FlushWithin is [Flush] that gives up soon after ctx is done, and reports whether it
// finished. Flush waits for the lock of every C stream, which a stuck tool may hold,
// or a thread that is reading standard input.
func FlushWithin(ctx context.Context) bool { return grace.Wait(ctx, stdio.request()) }

// request returns a channel that is closed once a flush that starts later is over.
func (f *flusher) request() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil {
		done := make(chan struct{})
		f.next = done
		background.Go(func() { f.run(done) })
	}
	return f.next
}

func (f *flusher) run(done chan struct{}) {
	f.running.Lock()
	defer f.running.Unlock()
	f.mu.Lock()
	f.next = nil
	f.mu.Unlock()
	f.flush()
	close(done)
}
