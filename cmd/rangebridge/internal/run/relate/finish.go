package relate

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
)

// finish sends a native range that has ended and is in no [request], holds it for a Go program's
// verdict, or sets its fate.
func (r *Relater) finish(n *node, end time.Duration) {
	// A range that has an id is the parent of a span, so it goes too.
	needed := n.id != [8]byte{}
	switch {
	case !needed && end-n.start < r.config.MinDuration:
		n.fate = TooShort
		return
	case r.config.Send == nil:
		n.fate = NotExported
		return
	}
	t := r.traceOf(n)
	wanted, startsHere := t.wants(&n.at.anchor), !n.at.anchor.Valid()
	switch {
	case !wanted && startsHere && r.requests == nil:
		n.fate = Unsampled
	case !wanted && (startsHere || !needed && !r.traces.hasRoom()):
		n.fate = NoRoom
	case !r.reserve(n, t):
		n.fate = OverCap
	case wanted:
		r.send(r.span(n, t, end))
	default:
		r.traces.hold(t, heldSpan{r.span(n, t, end), n.at.anchor.Span})
	}
}

func (r *Relater) send(s outbox.Span) {
	r.counts.Fates[Sent]++
	r.config.Send(s)
}

// traceOf returns a native range's trace, and starts it if need be.
func (r *Relater) traceOf(n *node) *trace {
	if n.at.anchor.Valid() {
		return r.traces.get(n.at.anchor.Trace)
	}
	for n.at.above != nil {
		n = n.at.above
	}
	if n.trace == nil {
		if n.spare == nil {
			n.spare = new(trace)
		}
		n.trace = n.spare
		*n.trace = trace{}
		n.trace.whole = r.config.startTrace(&n.trace.id)
	}
	return n.trace
}

// startTrace fills in the id of a trace that starts here, and reports whether it is sampled.
func (c *Config) startTrace(id *[16]byte) bool {
	fillID(id[:8])
	fillID(id[8:])
	result := c.Sampler.ShouldSample(sdktrace.SamplingParameters{
		ParentContext: context.Background(), TraceID: *id, Kind: oteltrace.SpanKindInternal,
	})
	return result.Decision == sdktrace.RecordAndSample
}

// fillID fills eight bytes at random, but never with zeros.
func fillID(id []byte) { binary.BigEndian.PutUint64(id, max(1, rand.Uint64())) }

// parent returns the nearest native range above that has not been left out, or nil.
func (n *node) parent() *node {
	up := n.at.above
	for up != nil && up.fate != Sent {
		up = up.at.above
	}
	return up
}

// reserve gives an id to a range and to each ancestor that has none, if the trace has room
// for them all. So the cap never leaves a span without its parent.
func (r *Relater) reserve(n *node, t *trace) bool {
	needed := 0
	for up := n; up != nil && up.id == [8]byte{}; up = up.parent() {
		needed++
	}
	if needed > 0 && t.spans+needed > r.config.MaxSpans {
		return false
	}
	t.spans += needed
	for up := n; up != nil && up.id == [8]byte{}; up = up.parent() {
		fillID(up.id[:])
	}
	return true
}
