package flight

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// reasons is what a root that is sent says of itself.
//
// The culprit's name and peer, and the line, are the user's text, which their processors may scrub. So
// each processor's root has them as that processor is given their spans.
type reasons struct {
	verdict    keep.Verdict
	attributes []attribute.KeyValue
	// culprit is empty if there is none, or if it is not sent.
	culprit []endedSpan
	// open is the culprit instead, if that has yet to end.
	open sdktrace.ReadOnlySpan
	// line is the inferred span that has the line, if any. Unless this is a snapshot, lineSpan sends
	// it, and lineIn is its range.
	line     []endedSpan
	lineSpan *outgoing
	lineIn   place
	// toMake has the work that makes those of the spans above that the program did not. It is done once,
	// when the root is first sent.
	toMake []func()
	making sync.Once
}

// makeSpans does toMake, once. Never call it inside a processor's call. Hold no lock.
func (x *reasons) makeSpans() {
	x.making.Do(func() {
		for _, makeSpan := range x.toMake {
			makeSpan()
		}
	})
}

// forSampled returns what a sampled root gets, which leaves before its End returns. Call it with the
// request locked, and its result with no lock.
func (x *reasons) forSampled(p *processor) func() *reasons {
	plain := &reasons{verdict: x.verdict, attributes: x.attributes, culprit: x.culprit, open: x.open}
	return sync.OnceValue(func() *reasons {
		if x.toMake == nil || p.awaitErrand(x.makeSpans) {
			return x
		}
		return plain
	})
}

// addTo returns a root as p is to be given it. x may be nil.
func (x *reasons) addTo(root sdktrace.ReadOnlySpan, p *processor) sdktrace.ReadOnlySpan {
	if x == nil {
		return root
	}
	x.makeSpans()
	list, culprit := slices.Clip(x.attributes), givenTo(p, x.culprit)
	if culprit == nil && !p.endsRewritten.Load() {
		culprit = x.open
	}
	if culprit != nil {
		list = append(list, x.verdict.Blame(keyOfSpan(culprit), culprit.SpanContext().SpanID())...)
	}
	if line := givenTo(p, x.line); line != nil {
		if i := slices.IndexFunc(line.Attributes(), func(kv attribute.KeyValue) bool { return kv.Key == why.AtKey }); i >= 0 {
			list = append(list, line.Attributes()[i])
		}
	}
	return sdkspan.WithAttributes(root, list...)
}

// givenTo returns p's copy of a span, or nil if there is none. Another provider's span has no copy of p's.
func givenTo(p *processor, copies []endedSpan) sdktrace.ReadOnlySpan {
	if len(copies) == 0 {
		return nil
	}
	return copies[max(0, slices.IndexFunc(copies, func(e endedSpan) bool { return e.to == p }))].span
}

// explain returns the reasons for a verdict on the last copy, or nil if that does not send it.
// Hold no lock.
func (c *copier) explain(v keep.Verdict) *reasons {
	if v.Rule == "" {
		return nil
	}
	x := &reasons{verdict: v, attributes: v.Reasons()}
	if v.Culprit == nil || c.last.partial {
		return x
	}
	c.addLine(x)
	at, n := c.last.sources[v.Culprit.Range].lock()
	r := at.request
	defer r.unlock()
	switch {
	case n == nil || r.kept && r.extra.leaders == 0: // its spans are gone
	case n.Value.held != nil:
		x.blameSpan(n.Value.held)
	case n.Ended():
		m := r.madeFor(at.ref.Index)
		noted, end := *n.Value.notes, r.origin.Add(n.End)
		x.toMake = append(x.toMake, func() { x.culprit = m.finish(end, noted.replayOn) })
	case n.Value.notes == nil || n.Value.notes.renamed == "":
		m := r.madeFor(at.ref.Index)
		x.toMake = append(x.toMake, func() {
			if span, ok := m.started().(sdktrace.ReadOnlySpan); ok {
				x.open = sdkspan.Peek(span)
			}
		})
	}
	return x
}

func (x *reasons) blameSpan(first *heldSpan) {
	for h := range first.copies {
		switch {
		case h.span == nil:
		case h.state != spanOpen:
			x.culprit = append(x.culprit, endedSpan{h.outlet.processor, h.span})
		case h.span.EndTime().IsZero(): // or a processor in front may be withholding it
			x.open = sdkspan.Peek(h.span)
		}
	}
}
