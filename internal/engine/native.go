package engine

import (
	"context"

	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// Native speaks to one attached tool. Every method may be called from any goroutine
// at any time, and must not keep the pointer that it is given.
type Native interface {
	// Push opens a range on the calling thread, which stays locked until Pop.
	Push(e *Event) osthread.Undo
	// Pop closes the calling thread's innermost range. A thread that dies first
	// runs the Undo itself.
	Pop(u osthread.Undo)
	// Start opens a range that may end anywhere.
	Start(e *Event) Handle
	// End closes a range. It is called once for each Start.
	End(h Handle)
	// Mark notes an instant.
	Mark(m *Mark)
	// Count gives a counter's new value.
	Count(c *Counter, value int64)
	// NameThread names the calling thread.
	NameThread(name string)
	// OpenWindow asks the tool to collect, until the result is called. Either
	// call may block, and the tool may end the process inside the second.
	OpenWindow(trigger *Event) (closeWindow func())
	// Flush returns when the process could exit without the tool losing anything.
	// A tool that needs one more event to push out the rest is given last.
	// It stops waiting for a busy tool when ctx is done.
	Flush(ctx context.Context, last *Mark)
}

// Handle is a tool's own name for an open range. Tools hand out small integers
// as pointers, which a Go pointer type must never hold.
type Handle struct {
	Scope uintptr
	ID    uint64
}
