package flight

import (
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// makeBatch holds a span that has just started apart, as a batch that follows its members and
// its parent. It returns the batch's place.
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

// moveToBatch returns nil if there is no room. Nobody knows the span's place yet but the index, so
// no way is left behind, which a worker's span would gather for as long as it made batches.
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
	o, said := members[0].request.outlet, notesOf(start)
	b := newRequest(start.Given, o, e.Label.Text, said.startOr(o.recorder.now()))
	if b == nil {
		return engine.State{}
	}
	b.kind = batch
	b.setSpanlessRoot(e, said)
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
	more := r.more()
	switch n := len(more.followers); {
	case n > 0 && more.followers[n-1].request == b:
	case more.batches >= maxBatches:
		more.dropped.pastCap(1)
	case r.letGo:
		more.dropped.forMemory(1)
	default:
		b.mu.Lock()
		r.addFollower(follower{b, under, true})
		b.mu.Unlock()
	}
}
