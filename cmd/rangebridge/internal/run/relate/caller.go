package relate

import (
	"bytes"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// Caller is a span of another program, as its W3C headers give it.
type Caller struct {
	payload.IDs
	Flags byte
	State oteltrace.TraceState
	// At is when its call arrived.
	At time.Duration
}

// traceparentOf returns the caller that a record names. A trace state that is not valid counts as none.
func traceparentOf(record *ring.Record) (c Caller, ok bool) {
	header, isNamed := bytes.CutPrefix(record.Name, []byte(payload.TraceparentPrefix))
	switch {
	case record.FromEnter:
		c.IDs, c.Flags, ok = payload.ParseHeader(string(record.Name))
		c.State, _ = oteltrace.ParseTraceState(string(bytes.TrimSpace(record.Text)))
	case isNamed && record.Kind != ring.Mark:
		c.IDs, c.Flags, ok = payload.ParseHeader(string(header))
	}
	c.At = record.Time
	return c, ok
}

// callHeaders is what the ranges of one call inherit from its traceparent and tracestate.
type callHeaders struct {
	flags byte
	// keptState is for a span that is sent only because it was kept. It has no sampling threshold.
	state, keptState string
	// allowance counts from calledAt. It is for the whole call, so the first request to end past it uses it up.
	allowance keep.Allowance
	calledAt  time.Duration
}

func (c *Caller) callHeaders() *callHeaders {
	return &callHeaders{
		flags: c.Flags | byte(oteltrace.FlagsSampled),
		state: c.State.String(), keptState: sdkspan.WithoutThreshold(c.State).String(),
		allowance: keep.AllowanceIn(c.State), calledAt: c.At,
	}
}

// allowance returns what was left of the caller's allowance when the request began. Late work has none, as
// nobody waits for it.
func (q *request) allowance() keep.Allowance {
	call := q.root().Value.callHeaders
	if call == nil || q.isLate {
		return keep.Allowance{}
	}
	return keep.Allowance{Left: call.allowance.Left - (q.root().Start - call.calledAt), Given: call.allowance.Given}
}

// spendAllowance ends the call's allowance if this request, which has had its verdict, went past it.
func (q *request) spendAllowance() {
	if a, root := q.allowance(), q.root(); a.Given && root.End-root.Start > a.Left {
		root.Value.callHeaders.allowance = keep.Allowance{}
	}
}
