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

// passedOn is what the ranges of one call have from its headers.
type passedOn struct {
	flags byte
	// keptState is for a span that is sent only because it was kept. It has no sampling threshold.
	state, keptState string
	// allowance counts from calledAt. It is for the whole call, so the first request to end past it uses it up.
	allowance keep.Allowance
	calledAt  time.Duration
}

func (c *Caller) passedOn() *passedOn {
	return &passedOn{
		flags: c.Flags | byte(oteltrace.FlagsSampled),
		state: c.State.String(), keptState: sdkspan.WithoutThreshold(c.State).String(),
		allowance: keep.AllowanceIn(c.State), calledAt: c.At,
	}
}

// allowance returns what was left of its caller's when the request began. Nobody waits for a late one.
func (q *request) allowance() keep.Allowance {
	call := q.root().Value.passedOn
	if call == nil || q.isLate {
		return keep.Allowance{}
	}
	return keep.Allowance{Left: call.allowance.Left - (q.root().Start - call.calledAt), Given: call.allowance.Given}
}

// spendAllowance is for a request that has had its verdict.
func (q *request) spendAllowance() {
	if a, root := q.allowance(), q.root(); a.Given && root.End-root.Start > a.Left {
		root.Value.passedOn.allowance = keep.Allowance{}
	}
}
