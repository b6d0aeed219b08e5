package flight

import (
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

const (
	// maxRanges caps a request. spareRanges is the room past that for open ranges, whose length is not yet known.
	maxRanges   = 10_000
	spareRanges = 1000
	// sharedSpans is how many ranges a young request holds before it starts to detach its ended spans.
	sharedSpans = 32
)

type chunk = tree.Chunk[entry]

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (r *request) grow() {
	c, _ := chunks.Get().(*chunk)
	r.tree.Grow(c)
	r.chunks++
}

// add opens a range of that size in a running request. n is nil if there is no room, which is
// counted unless the range is a span that leaves anyway.
func (r *request) add(parent int32, start time.Duration, size int, sampled bool) (ref tree.Ref, n *node) {
	lost := 1
	if sampled {
		lost = 0
	}
	if r.tree.Len() >= maxRanges+spareRanges {
		r.extras().dropped.pastCap(lost)
		return ref, nil
	}
	full := r.tree.Full()
	if full {
		size += chunkBytes
	}
	paid := !r.evicted && (size == 0 || r.charge(size))
	if !paid && (r.evicted || !r.isOverItsCap(size)) {
		r.extras().dropped.forMemory(lost)
		return ref, nil
	}
	if full {
		r.grow()
	}
	if r.wasTicked && !r.changed {
		r.outlet.recorder.watchdog.offer(r)
	}
	r.changed = true
	ref, n = r.tree.Add(parent, start)
	if !paid && !r.makeRoomFor(size, ref) {
		r.tree.Remove(ref.Index)
		r.extras().dropped.forMemory(lost)
		return ref, nil
	}
	return ref, n
}

// isOverItsCap reports whether it is the request's own cap that refuses that many bytes, and dropping others could help.
func (r *request) isOverItsCap(bytes int) bool {
	return r.used+bytes > maxRequestBytes && bytes < maxRequestBytes/2
}

// makeRoomFor drops the shortest ranges until it can charge bytes for the one at ref. That one may go too.
func (r *request) makeRoomFor(bytes int, ref tree.Ref) (charged bool) {
	r.dropShortestWhile(func() bool { return r.isOverItsCap(bytes) && r.tree.Find(ref) != nil }, r.extras().dropped.forMemory)
	return r.tree.Find(ref) != nil && r.charge(bytes)
}

// chargeEnded charges for a span that has ended with that size, or else gives up the span or its contents.
func (r *request) chargeEnded(ref tree.Ref, h *heldSpan, size int) {
	if extra := size - h.bytes; extra > 0 && !r.charge(extra) && !r.makeRoomFor(extra, ref) {
		n := r.tree.Find(ref)
		switch {
		case n == nil:
		case n.Ended() && n.IsLeaf() && ref.Index != tree.Root:
			r.drop(ref.Index, r.extras().dropped.forMemory)
		default: // the rest of the tree needs it
			h.span, h.detached = sdkspan.Stripped(h.span), true
			r.extras().dropped.calls++
		}
		return
	}
	h.bytes = max(h.bytes, size)
}

// detach measures an ended span in full, and gives it its own copy of its text. A short attribute
// may be part of a large body, which it keeps alive and the caps cannot see.
func (r *request) detach(ref tree.Ref, h *heldSpan) {
	if !h.detached && h.state != spanOpen && h.span != nil {
		h.span, h.detached = sdkspan.Detached(h.span), true
		r.chargeEnded(ref, h, heldBytes+sdkspan.Size(h.span))
	}
}

// trim drops the shortest ranges until the request is within its cap.
func (r *request) trim() {
	if r.tree.Len() > maxRanges && r.stage == running {
		r.dropShortestWhile(func() bool { return r.tree.Len() > maxRanges }, r.extras().dropped.pastCap)
	}
}

func (r *request) dropShortestWhile(tooLarge func() bool, count func(int)) {
	for tooLarge() {
		i, ok := r.tree.Shortest()
		if !ok {
			return
		}
		r.drop(i, count)
	}
}

// drop gives up an ended leaf, and counts it unless it has left already.
func (r *request) drop(i int32, count func(int)) {
	e := &r.tree.At(i).Value
	if e.isUnsent() {
		count(1)
	}
	name := ""
	if e.held == nil {
		name = e.name()
	} else if h := e.held.best(); h != nil {
		name = names.Prefix(h.span.Name(), names.MaxBytes)
	}
	r.refund(e.bytes())
	r.release(e)
	r.tree.Drop(i, name)
}

// isUnsent reports whether the range would leave only if its request were kept.
func (e *entry) isUnsent() bool { return e.held == nil || !e.held.sampled }

// best returns one processor's copy of the span, an ended one if it can. It is nil if none is held.
func (h *heldSpan) best() (best *heldSpan) {
	for ; h != nil; h = h.twin {
		if h.span != nil && (best == nil || best.state == spanOpen) {
			best = h
		}
	}
	return best
}

// countUnsent returns how many ranges below the root would be lost if it were freed now.
func (r *request) countUnsent() (n int) {
	for i, node := range r.tree.All {
		if i != tree.Root && node.Value.isUnsent() {
			n++
		}
	}
	return n
}
