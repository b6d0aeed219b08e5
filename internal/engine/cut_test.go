package engine

import (
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

func TestARangeWithASpanIsMarkedWhenItIsClosedEarly(t *testing.T) {
	own, borrowed := payload.IDs{Span: [8]byte{1}}, payload.IDs{Span: [8]byte{1}, Borrowed: true}
	for _, c := range []struct {
		pin  bool
		ids  payload.IDs
		want string
	}{
		{false, own, "r[ ] r[ cut! ] flush"}, {true, own, "r( ) r( cut! ) flush"},
		{false, borrowed, "r[ ] r[ ] flush"}, {true, borrowed, "r( ) r( ) flush"},
	} {
		e, tool := withTool(t, roomy)
		open := func() *Range {
			r := &Range{Event: Event{Label: e.Label(e.Domain(""), "r"), Site: &Site{Pin: c.pin}, IDs: c.ids}}
			e.Begin(r, nil, nil)
			return r
		}
		open().End()
		r := open()
		e.CloseOpen(func(*Owner) bool { return true })
		e.detach(t.Context())
		r.End()
		tool.want(t, c.want)
	}
}
