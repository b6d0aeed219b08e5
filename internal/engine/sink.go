package engine

import (
	"context"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// Sink receives ranges. Every method may be called from any goroutine at any
// time, and must not keep the pointer that it is given.
type Sink interface {
	// Start opens a range that may end anywhere. ctx is its parent's context.
	Start(ctx context.Context, e *Event) Handle
	// End closes a range. It is called once for each Start.
	End(h Handle)
	// Mark notes an instant.
	Mark(ctx context.Context, m *Mark)
	// Count gives a counter's new value.
	Count(c *Counter, value int64)
}

// Native is the sink of a tool that keeps a stack for each thread.
type Native interface {
	Sink
	// Push opens a range on the calling thread, which stays locked until Pop.
	Push(e *Event) osthread.Undo
	// Pop closes the calling thread's innermost range. A thread that dies first
	// runs the Undo itself.
	Pop(u osthread.Undo)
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

// Recorder is the sink of an open window.
type Recorder interface {
	Sink
	// Annotate adds attributes to an open range.
	Annotate(h Handle, attrs []attribute.KeyValue)
}

// Handle is a sink's own name for an open range. Tools hand out small integers
// as pointers, which a Go pointer type must never hold.
type Handle struct {
	Scope uintptr
	ID    uint64
}

// Site is what all the ranges of one guard or one tracer have in common.
type Site struct {
	// Name is the guard's own name; a tracer has none.
	Name string
	// Color is 0xAARRGGBB, and 0 for the tool's choice.
	Color    uint32
	Category uint32
	// Pin asks for push and pop.
	Pin bool
}

// Event describes a range.
type Event struct {
	Label *Label
	Site  *Site
	IDs   payload.IDs
}

// Mark describes an instant in the span that IDs names.
type Mark struct {
	Event
	// Link is the other span, if the mark stands for a link.
	Link payload.IDs
}
