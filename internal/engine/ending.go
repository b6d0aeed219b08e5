package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// A range that is still open in a tool when the process exits gets a garbage end time.
// So ending has four steps: stop new ranges, close the open ones that can be closed,
// wait for those pinned to other goroutines, and flush.
const (
	// pinnedPatience is the longest that other goroutines are given to leave their ranges.
	pinnedPatience = time.Second
	// flushLimit is how long a busy tool is waited for, if the caller does not say.
	flushLimit = 5 * time.Second
	// unownedPause is how long guards with no owner stay stopped after the last
	// provider's shutdown. The program is usually ending, but it may go on without one.
	unownedPause = time.Second
)

// isStopped reports whether a new range of that owner must be kept from the tools.
func (e *Engine) isStopped(o *Owner, l *listeners) bool {
	switch {
	case e.ending.Load():
		return true
	case o != nil:
		return o.stopped.Load()
	default:
		return l.plain == nil && e.pauses.Load() > 0
	}
}

// Stop keeps o's later ranges from the tools, and closes what it can of its open
// ones. If last is set it does the same for ranges with no owner. The result, which
// must be called once and may be called on any goroutine, waits for the remaining
// ranges and flushes the tools. Its error names a range that stayed open.
func (e *Engine) Stop(o *Owner, last bool) (settle func(context.Context) error) {
	o.stopped.Store(true)
	if last {
		e.pauses.Add(1)
	}
	concerns := func(other *Owner) bool { return other == o || other == nil && last }
	e.CloseOpen(concerns)
	return func(ctx context.Context) error {
		if last {
			defer time.AfterFunc(unownedPause, func() { e.pauses.Add(-1) })
		}
		err := e.awaitPinned(ctx, concerns)
		e.Flush(ctx)
		return err
	}
}

// CloseOpen closes in the tools what can be closed from here: the calling
// goroutine's pushed ranges, and every loose range, of the owners that it concerns.
// Each that has a span of its own gets a [payload.MarkCut].
func (e *Engine) CloseOpen(concerns func(*Owner) bool) {
	if !e.Attached() {
		return
	}
	e.Disclaim() // an orderly end is no crash
	e.loose.closeAll(concerns)
	s := pinnedStack()
	if s == nil {
		return
	}
	for _, r := range slices.Backward(slices.Collect(s.own)) {
		if r.listeners.engine != e || !concerns(r.Owner) {
			break
		}
		r.listeners.markCut(&r.IDs)
		r.set(released)
	}
	s.unwind()
}

// markCut tells the tools that the end which a range is about to get is not its span's.
func (l *listeners) markCut(ids *payload.IDs) {
	e := l.engine
	if !ids.HasOwnSpan() || !e.Attached() {
		return
	}
	m := &Mark{Event: e.ownEvent(payload.MarkCut), Link: *ids}
	m.IDs = *ids
	e.unpinned.each(l.tools, func(_ int, n Native) { n.Mark(m) })
}

// awaitPinned waits for the stopped ranges that are on threads' stacks. It leaves
// most of ctx's time for the flush.
func (e *Engine) awaitPinned(ctx context.Context, concerns func(*Owner) bool) error {
	patience := pinnedPatience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/3)
	}
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		open := slices.DeleteFunc(e.pushedRanges(), func(r *Range) bool {
			return !concerns(r.Owner) || !e.isStopped(r.Owner, r.listeners)
		})
		if len(open) == 0 {
			return nil
		}
		if time.Since(began) >= patience || ctx.Err() != nil {
			return fmt.Errorf("%d ranges, such as %q, are still open on other goroutines, so a tool gets no true end for them",
				len(open), open[0].Label.Text)
		}
	}
}

// pushedRanges returns this engine's open ranges on every thread.
func (e *Engine) pushedRanges() (ranges []*Range) {
	threads.reapDead()
	for _, s := range threads.all() {
		for r := range s.open {
			if r.listeners.engine == e {
				ranges = append(ranges, r)
			}
		}
	}
	return ranges
}

// Flush returns when the process could exit without a tool losing anything.
func (e *Engine) Flush(ctx context.Context) { e.flushTools(ctx, e.current().tools) }

// Detach ends every range that it can, stops all calls into the tools for good, and
// flushes them. Their exit handlers free what other goroutines would otherwise still be using.
func (e *Engine) Detach(ctx context.Context) {
	e.detach(ctx)
	osthread.Silence()
}

func (e *Engine) detach(ctx context.Context) {
	tools, everyone := e.current().tools, func(*Owner) bool { return true }
	e.ending.Store(true)
	e.CloseOpen(everyone)
	if err := e.awaitPinned(ctx, everyone); err != nil {
		diag.Warnf("%w", err)
	}
	e.change(func() { e.detached = true })
	// Pushed ranges that end during the flush are still popped.
	e.flushTools(ctx, tools)
}

func (e *Engine) flushTools(ctx context.Context, tools []*Tool) {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flushLimit)
		defer cancel()
	}
	for _, t := range tools {
		t.native.Flush(ctx, &Mark{Event: e.ownEvent(payload.MarkFlush)})
	}
}
