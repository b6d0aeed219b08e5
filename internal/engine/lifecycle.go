package engine

import (
	"context"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// The names of the library's own events.
const (
	// TriggerName is the range that spans a window.
	TriggerName = "window"
	// FlushName is the mark that makes a tool write out what came before.
	FlushName = "flush"
	// OpenPrefix begins the mark left for a range that a window found open.
	OpenPrefix = "open: "
)

// flushLimit is how long a busy tool is waited for, if the caller does not say.
const flushLimit = 5 * time.Second

// OpenWindow asks the tools to collect, until the result is called.
func (e *Engine) OpenWindow() (closeWindow func()) {
	tools := e.current().tools
	if len(tools) == 0 {
		return func() {}
	}
	closers := make([]func(), len(tools))
	for i, t := range tools {
		closers[i] = t.native.OpenWindow(&e.trigger)
	}
	e.markOpen(tools)
	return func() {
		if !e.Attached() {
			return
		}
		// One tool may end the process as it closes, so all flush first.
		if len(tools) > 1 {
			e.Flush(context.Background())
		}
		for _, closeOne := range closers {
			closeOne()
		}
	}
}

// markOpen leaves a mark for each open range, since a tool omits ranges that
// began before it was collecting.
func (e *Engine) markOpen(tools []*Tool) {
	mark := func(open Event) {
		open.Label = e.Label(open.Label.Domain, OpenPrefix+open.Label.Text)
		for _, t := range tools {
			t.native.Mark(context.Background(), &Mark{Event: open})
		}
	}
	for _, l := range e.loose.snapshot() {
		mark(l.Event)
	}
	threads.bury()
	for _, s := range threads.all() {
		for r := range s.open {
			if r.engine == e {
				mark(r.Event)
			}
		}
	}
}

// CloseOpen closes in the tools what can be closed from here: the calling
// goroutine's pushed ranges, and every loose range, of the owners that it
// concerns. A range left open at exit gets a garbage end time.
func (e *Engine) CloseOpen(concerns func(Owner) bool) {
	if !e.Attached() {
		return
	}
	for _, l := range e.loose.snapshot() {
		if concerns(l.owner) {
			l.end()
		}
	}
	if s := pinnedStack(); s != nil {
		for _, r := range slices.Backward(slices.Collect(s.open)) {
			if r.engine != e || !concerns(r.Owner) {
				break
			}
			r.released.Store(true)
		}
		s.unwind()
	}
}

// Flush returns when the process could exit without a tool losing anything.
func (e *Engine) Flush(ctx context.Context) { e.flushTools(ctx, e.current().tools) }

// Detach stops all calls into the tools, for good, and flushes them. Their
// exit handlers free what other goroutines would otherwise still be using.
func (e *Engine) Detach(ctx context.Context) {
	tools := e.current().tools
	e.changing.Lock()
	e.detached = true
	e.sinks.Store(nil)
	e.changing.Unlock()
	// Pushed ranges that end during the flush are still popped.
	e.flushTools(ctx, tools)
	osthread.Silence()
}

func (e *Engine) flushTools(ctx context.Context, tools []*Tool) {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flushLimit)
		defer cancel()
	}
	for _, t := range tools {
		t.native.Flush(ctx, &Mark{Event: e.flush})
	}
}
