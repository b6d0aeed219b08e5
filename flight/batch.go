package flight

import (
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// makeBatch turns a span that has just started into a batch: a request of its own, which is sent if its
// parent's request or any member's is kept. It returns the batch's place.
func (h *heldSpan) makeBatch(members []place) place {
	at, n := h.lock()
	r := at.request
	var b *request
	switch {
	case n == nil || r.stage != running || !n.IsLeaf():
	case at.ref.Index == tree.Root:
		b, r.kind = r, batch
	default:
		members = append(members, place{r, r.tree.RefOf(n.Parent())})
		b = r.moveToBatch(at.ref.Index)
	}
	r.unlock()
	if b == nil {
		return at
	}
	b.serve(members)
	return place{request: b}
}

// moveToBatch moves a span to a new request, which is nil if there is no room. It updates the index in place
// of calling [request.recordMove], whose records would pile up under a long-lived worker's span.
func (r *request) moveToBatch(i int32) *request {
	b := r.moveToOwnRequest(i)
	if b == nil {
		return nil
	}
	defer b.mu.Unlock()
	r.tree.Remove(i)
	old, h := b.root().Value.held, &b.firstSpan
	h.request, h.key, h.outlet, h.sampled, h.span, h.bytes, h.twin = b, old.key, old.outlet, old.sampled, old.span, old.bytes, old.twin
	b.kind, b.root().Value.held = batch, h
	spanIndex.add(h)
	spanIndex.remove(old)
	return b
}

// beginSpanlessBatch holds a batch that is a fine range.
func beginSpanlessBatch(e *engine.Event, parent engine.State, start *engine.SpanStart, members []place) engine.State {
	if at, _ := lockParent(e, parent); at.request != nil {
		at.request.unlock()
		members = append([]place{at}, members...)
	} else if e.IDs.Valid() && droppedSpans.has(e.IDs.Span) {
		return engine.State{}
	}
	o, noted := members[0].request.outlet, notesOf(start)
	b := newRequest(start.Given, o, e.Label.Text, noted.startOr(o.recorder.now()))
	if b == nil {
		return engine.State{}
	}
	b.kind = batch
	b.setSpanlessRoot(e, noted)
	b.unlock()
	b.serve(members)
	return place{request: b}.state()
}

// serve makes a batch that has just begun follow each member.
func (r *request) serve(members []place) {
	for _, m := range members {
		at, _ := m.lock()
		at.request.addBatch(at.ref, r)
		at.request.unlock()
	}
}

func (r *request) addBatch(under tree.Ref, b *request) {
	if r == b || r.stage == gone {
		return
	}
	extra := r.extras()
	switch n := len(extra.followers); {
	case n > 0 && extra.followers[n-1].request == b:
	case extra.batches >= maxBatches:
		extra.dropped.pastCap(1)
	case r.evicted:
		extra.dropped.forMemory(1)
	default:
		b.mu.Lock()
		r.addFollower(follower{b, under, true})
		b.mu.Unlock()
	}
}
