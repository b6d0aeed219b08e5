package engine

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// Owner names the provider that a range belongs to. The zero Owner is nobody,
// and the last provider's shutdown closes such a range.
type Owner uint32

// ContextKey is the key under which a context gives its innermost *Range.
type ContextKey struct{}

// Range is one timed run. The caller embeds it in its span, fills Event and
// Owner, and calls [Engine.Begin] at most once.
type Range struct {
	Event
	Owner Owner

	ended    atomic.Bool
	released atomic.Bool // popped by a shutdown, ahead of End
	engine   *Engine
	sinks    *sinkSet // who listened at Begin
	only     *Tool    // set for a range of one tool's plain API
	stack    *stack
	loose    *looseRange
	record   Handle
}

// Begin opens r in every sink. ctx is its parent's context.
func (e *Engine) Begin(ctx context.Context, r *Range) {
	r.engine, r.sinks = e, e.current()
	if tools := r.sinks.tools; len(tools) > 0 && (!r.Site.Pin || !e.push(r, tools)) {
		r.loose = e.loose.start(ctx, r, tools)
	}
	if rec := r.sinks.recorder; rec != nil {
		r.record = rec.Start(ctx, &r.Event)
	}
}

// End closes the range, and reports whether this call was the one that did.
func (r *Range) End() bool {
	// Ask first: once r has ended, its thread can pass to another goroutine.
	ours := r.stack != nil && r.stack.ours()
	if !r.ended.CompareAndSwap(false, true) {
		if ours {
			pinnedStack()
		}
		return false
	}
	if r.engine == nil {
		return true
	}
	if rec := r.sinks.recorder; rec != nil {
		rec.End(r.record)
	}
	switch e := r.engine; {
	case r.loose != nil:
		r.loose.end()
	case r.stack == nil || r.released.Load():
	case !ours:
		e.misused(&e.wrongGoroutine, r, "ended on another goroutine; use WithoutPin or an ordinary span for that")
	case !r.stack.close(r):
		e.misused(&e.wrongOrder, r, "ended before a range inside it; it stays open in the tool until that one ends")
	}
	return true
}

// Ended reports whether End has been called.
func (r *Range) Ended() bool { return r.ended.Load() }

// over reports whether r's frame is due to be popped.
func (r *Range) over() bool { return r.ended.Load() || r.released.Load() }

// Annotate gives attributes to the window that is recording r, if one is.
func (r *Range) Annotate(attrs []attribute.KeyValue) {
	if len(attrs) > 0 && r.sinks != nil && r.sinks.recorder != nil && !r.Ended() {
		r.sinks.recorder.Annotate(r.record, attrs)
	}
}

// Recorded returns the recorder's handle for the innermost range in ctx, or
// the zero Handle.
func Recorded(ctx context.Context) Handle {
	if r, ok := ctx.Value(ContextKey{}).(*Range); ok {
		return r.record
	}
	return Handle{}
}

func (r *Range) sharesToolWith(other *Range) bool {
	return r.only == nil || other.only == nil || r.only == other.only
}

func (e *Engine) misused(kind *diag.Once, r *Range, what string) {
	e.misuse.Add(1)
	kind.Warnf("range %q %s", r.Label.Text, what)
}
