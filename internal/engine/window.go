package engine

import (
	"context"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// OpenWindow asks the tools to collect, until the result is called.
func (e *Engine) OpenWindow() (closeWindow func()) {
	tools := e.current().tools
	if len(tools) == 0 {
		return func() {}
	}
	trigger := e.ownEvent(payload.RangeWindow)
	closers := make([]func(), len(tools))
	for i, t := range tools {
		closers[i] = t.native.OpenWindow(&trigger)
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
	events := e.loose.events()
	for _, r := range e.pushedRanges() {
		// Start is left out, as the range's own goroutine may still be setting it.
		events = append(events, Event{Label: r.Label, Site: r.Site, IDs: r.IDs})
	}
	for _, open := range events {
		open.Label = e.MarkLabel(open.Label.Domain, payload.MarkOpen+open.Label.Text)
		for _, t := range tools {
			t.native.Mark(&Mark{Event: open})
		}
	}
}
