package relate

import (
	"context"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/importer"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// maxSelfNames caps the names among which a slow trace's culprit is sought.
const maxSelfNames = 1000

// finish sends a native range that has ended, holds it for a verdict, or sets its fate.
func (r *Relater) finish(n *node, end time.Duration, unclosed bool) {
	var reasons []attribute.KeyValue
	if r.judge != nil && !n.at.anchor.Valid() {
		reasons = r.weigh(n, end-n.start)
	}
	// A range that has an id is the parent of a span, so it goes too.
	needed := n.id != [8]byte{} || reasons != nil
	switch {
	case !needed && end-n.start < r.config.MinDuration:
		n.fate = TooShort
		return
	case r.config.Send == nil:
		n.fate = NotExported
		return
	}
	t := r.traceOf(n)
	wanted := t.wants(&n.at.anchor)
	switch {
	case !wanted && t.decided:
		n.fate = Unsampled
	case !wanted && !needed && !r.traces.hasRoom():
		n.fate = NoRoom
	case !r.reserve(n, t):
		n.fate = OverCap
	case wanted:
		r.send(r.span(n, t, end, unclosed, reasons))
	default:
		r.traces.hold(t, heldSpan{r.span(n, t, end, unclosed, reasons), n.at.anchor.Span})
	}
}

func (r *Relater) send(s importer.Span) {
	r.counts[Sent]++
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
		t := n.spare
		*t = trace{decided: r.judge == nil}
		fillID(t.id[:8])
		fillID(t.id[8:])
		t.whole = r.config.Sampler.ShouldSample(sdktrace.SamplingParameters{
			ParentContext: context.Background(), TraceID: t.id, Kind: oteltrace.SpanKindInternal,
		}).Decision == sdktrace.RecordAndSample
		n.trace = t
	}
	return n.trace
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

// weigh adds a range's self time to a trace that started here. At the root it applies the
// rules, and returns the attributes that say why the trace is kept, or nil.
func (r *Relater) weigh(n *node, length time.Duration) []attribute.KeyValue {
	t, name := r.traceOf(n), r.texts.clean(n.name)
	if t.decided {
		return nil
	}
	if t.selfTimes == nil {
		t.selfTimes = map[string]time.Duration{}
	}
	if _, known := t.selfTimes[name]; known || len(t.selfTimes) < maxSelfNames || n.at.above == nil {
		t.selfTimes[name] += max(0, length-n.childTime)
	}
	if n.at.above != nil {
		return nil
	}
	verdict := r.judge.Decide(n.start+length, &keep.Request{Name: name, FirstName: name, Length: length, Ranges: byName{length, t.selfTimes}})
	var reasons []attribute.KeyValue
	if verdict.Rule != "" {
		reasons = verdict.Reasons()
	}
	if verdict.Culprit != nil {
		reasons = append(reasons, verdict.Blame(byName{length, t.selfTimes}.Flatten(0).Ranges[verdict.Culprit.Range].Key, n.id)...)
	}
	t.decided, t.whole, t.selfTimes = true, t.whole || reasons != nil, nil
	r.traces.release(t, r.send)
	r.traces.drop(t, Unsampled)
	return reasons
}

// byName stands for a trace as one range for each name, end to end.
type byName struct {
	length    time.Duration
	selfTimes map[string]time.Duration
}

func (b byName) Flatten(time.Duration) *tree.Flat {
	f := &tree.Flat{Ranges: []tree.Range{{End: b.length}}}
	var at time.Duration
	for _, name := range slices.Sorted(maps.Keys(b.selfTimes)) {
		f.Ranges = append(f.Ranges, tree.Range{Key: tree.Key{Name: name}, Start: at, End: at + b.selfTimes[name]})
		at += b.selfTimes[name]
	}
	return f
}
