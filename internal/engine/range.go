package engine

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// Range is one timed run. The caller embeds it in its span, fills Event, and calls
// [Engine.Begin] at most once.
type Range struct {
	Event

	// turn is even while the range is open, and End makes it odd. A region's Range is used again with a higher
	// turn, so a second End of the earlier region does not match.
	turn   atomic.Uint64
	status atomic.Uint32 // a codes.Code
	flags  atomic.Uint32

	listeners   *listeners // who listened at Begin
	firstState  State
	otherStates *[]State
	renamed     atomic.Pointer[Label]

	// In the tools, a range is either on a thread's stack or loose.
	stack    *stack
	pinnedBy goroutine.ID // Unknown if it cannot be checked
	loose    *looseRange
}

// The flags of a Range. None is ever cleared.
const (
	// released says that the range was closed in the tools ahead of its End.
	released = 1 << iota
	// refunded says that its pin was given back ahead of its pop.
	refunded
	// shared says that another goroutine may be reading it, so it cannot be used again.
	shared
	// errorMarked says that the tools have had a mark for its failure.
	errorMarked
)

func (r *Range) has(flag uint32) bool { return r.flags.Load()&flag != 0 }

// set sets a flag, and reports whether this call was the one that did.
func (r *Range) set(flag uint32) bool {
	for {
		if old := r.flags.Load(); old&flag != 0 || r.flags.CompareAndSwap(old, old|flag) {
			return old&flag == 0
		}
	}
}

// Begin opens r for all who listen. parent is the range of its span's parent, or nil.
// start may be nil if nothing is known of the span.
func (e *Engine) Begin(r, parent *Range, start *SpanStart) {
	r.listeners = e.current()
	if len(r.listeners.tools) > 0 && !r.Site.SpanOnly {
		e.beginInTools(r)
	}
	if len(r.listeners.observers) == 0 {
		return
	}
	if region := openRegions.around(parent, r.IDs.ParentSpan()); region != nil {
		parent = &region.Range
	}
	r.beginObservers(context.Background(), parent, start)
}

func (e *Engine) beginInTools(r *Range) {
	if e.isStopped(r.Owner, r.listeners) {
		return
	}
	if s := e.pin(r.Site, r.Label); s != nil {
		s.push(r)
	} else {
		r.loose = e.loose.start(r)
	}
}

// End closes the range, and reports whether this call was the one that did.
func (r *Range) End() bool { return r.end(0) }

func (r *Range) end(turn uint64) bool {
	if r.stack != nil {
		return r.endPushed(turn)
	}
	if !r.turn.CompareAndSwap(turn, turn+1) {
		return false
	}
	if r.listeners != nil && len(r.listeners.observers) > 0 {
		r.endObservers()
	}
	if r.loose != nil {
		r.loose.end()
	}
	return true
}

func (r *Range) endPushed(turn uint64) bool {
	// The pin's own lock may have been undone by a stray UnlockOSThread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Ask first: once r has ended, its thread can pass to another goroutine.
	onItsThread, itsGoroutine := r.stack.isCurrent(), r.pinnedByCaller()
	if !r.turn.CompareAndSwap(turn, turn+1) {
		if onItsThread {
			pinnedStack()
		}
		return false
	}
	if len(r.listeners.observers) > 0 {
		r.endObservers()
	}
	switch e := r.listeners.engine; {
	case r.has(released):
	case onItsThread && itsGoroutine:
		if r.stack.close(r) {
			return true
		}
		e.misused(&e.wrongOrder, r, "ended before a range inside it; it stays open in the tool until that one ends")
	case itsGoroutine && r.pinnedBy != goroutine.Unknown:
		r.stack.losePin(r)
	default:
		r.set(shared) // it stays on the stack
		e.misused(&e.wrongGoroutine, r, "ended on another goroutine; use WithoutPin or an ordinary span for that")
	}
	r.listeners.engine.Disclaim()
	return true
}

func (r *Range) pinnedByCaller() bool {
	return r.pinnedBy == goroutine.Unknown || r.pinnedBy == goroutine.Current()
}

// NoteErrorMark records that the tools get a mark for r's failure, and reports whether it is the first.
func (r *Range) NoteErrorMark() (first bool) { return r.set(errorMarked) }

// Ended reports whether End has been called.
func (r *Range) Ended() bool { return r.turn.Load()%2 == 1 }

// dueToPop reports whether r is no longer wanted on its thread's stack.
func (r *Range) dueToPop() bool { return r.Ended() || r.has(released) }

func (r *Range) sharesToolWith(other *Range) bool {
	a, b := r.listeners.plain, other.listeners.plain
	return a == nil || b == nil || a == b
}

func (e *Engine) misused(kind *diag.Once, r *Range, what string) {
	e.misuse.Add(1)
	kind.Warnf("range %q %s", r.Label.Text, what)
}
