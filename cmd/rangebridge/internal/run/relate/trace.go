package relate

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"
)

// trace is the spans of a trace that have one cap: all of them, or those of a kept request.
type trace struct {
	id [16]byte
	// spans counts the ranges that have been given an id. So does shared, if it is set, for a cap on several traces.
	spans  int
	shared *int

	// The rest is for a trace that run decides on, and for a part under an anchor.

	origin  origin
	sampled bool
	// parent is the anchor, the span in TRACEPARENT, or zeros.
	parent [8]byte
	// top is the id of its first root, once that has been sent.
	top [8]byte
}

// startTrace returns the trace for an outermost range that no Go span or worker's traceparent is above.
func (c *Config) startTrace() trace {
	if c.Parent.Valid() {
		t := trace{id: c.Parent.Trace, parent: c.Parent.Span, sampled: c.Parent.Sampled}
		if t.sampled {
			t.shared = &c.spansUnderParent
		}
		return t
	}
	var t trace
	fillID(t.id[:8])
	fillID(t.id[8:])
	result := c.Sampler.ShouldSample(sdktrace.SamplingParameters{
		ParentContext: context.Background(), TraceID: t.id, Kind: oteltrace.SpanKindInternal,
	})
	t.sampled = result.Decision == sdktrace.RecordAndSample
	return t
}

// fillID fills eight bytes at random, but never with zeros.
func fillID(id []byte) { binary.BigEndian.PutUint64(id, max(1, rand.Uint64())) }

// reserve fills the ids of a range and of each ancestor that has none, if there is room for them
// all. So the cap never leaves a span without its parent.
func (t *trace) reserve(missingIDs []*[8]byte, most int) bool {
	if n := len(missingIDs); n > 0 && (t.spans+n > most || t.shared != nil && *t.shared+n > most) {
		return false
	}
	t.spans += len(missingIDs)
	if t.shared != nil {
		*t.shared += len(missingIDs)
	}
	for _, id := range missingIDs {
		fillID(id[:])
	}
	return true
}
