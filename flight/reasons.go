package flight

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// reasons is what a root that is sent says of itself.
//
// The culprit's name and peer are the user's text, which their processors may scrub. So each
// processor's root names the culprit as that processor is given it.
type reasons struct {
	verdict    keep.Verdict
	attributes []attribute.KeyValue
	// culprit is empty if there is none, or if it is not sent.
	culprit []endedSpan
	// open is the culprit instead, if that has yet to end.
	open sdktrace.ReadOnlySpan
}

// addTo returns a root as p is to be given it. x may be nil.
func (x *reasons) addTo(root sdktrace.ReadOnlySpan, p *processor) sdktrace.ReadOnlySpan {
	if x == nil {
		return root
	}
	var culprit sdktrace.ReadOnlySpan
	switch own := slices.IndexFunc(x.culprit, func(e endedSpan) bool { return e.to == p }); {
	case len(x.culprit) > 0:
		culprit = x.culprit[max(own, 0)].span // another provider's span has no copy of p's
	case x.open != nil && !p.endsRewritten.Load():
		culprit = x.open
	default:
		return sdkspan.WithAttributes(root, x.attributes...)
	}
	return sdkspan.WithAttributes(root, slices.Concat(x.attributes, x.verdict.Blame(keyOfSpan(culprit), culprit.SpanContext().SpanID()))...)
}

// explain returns the reasons for a verdict on the last copy, or nil if that does not send it.
// If the culprit has no span, that is made here. Hold no lock.
func (c *copier) explain(v keep.Verdict) *reasons {
	if v.Rule == "" {
		return nil
	}
	x := &reasons{verdict: v, attributes: v.Reasons()}
	if v.Culprit == nil || c.last.partial {
		return x
	}
	at, n := c.last.sources[v.Culprit.Range].lock()
	r := at.request
	defer r.unlock()
	switch {
	case n == nil || r.kept && r.rare.leaders == 0: // its spans are gone
	case n.Value.held != nil:
		x.blameSpan(n.Value.held)
	case n.Ended():
		m := r.madeFor(at.ref.Index)
		said, end := *n.Value.notes, r.origin.Add(n.End)
		r.afterUnlock(func() { x.culprit = m.finish(end, said.sayTo) })
	case n.Value.notes == nil || n.Value.notes.renamed == "":
		m := r.madeFor(at.ref.Index)
		r.afterUnlock(func() {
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
		case h.state == spanOpen:
			x.open = sdkspan.Peek(h.span)
		default:
			x.culprit = append(x.culprit, endedSpan{h.outlet.processor, h.span})
		}
	}
}
