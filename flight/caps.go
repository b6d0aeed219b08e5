package flight

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/baggage"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

const (
	// maxRanges caps a request. spareRanges is the room past that for open ranges, whose length is not yet known.
	maxRanges   = 10_000
	spareRanges = 1000
	// sharedSpans is how many ranges a young request holds before its spans get their own copy of their text.
	sharedSpans = 32
	// A request with over shedFrom ranges, that is still growing, sheds some before it is let go.
	shedFrom = 64
	// maxLetGo caps the requests of which only the root is left.
	maxLetGo = 10_000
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
		r.more().dropped.pastCap(lost)
		return ref, nil
	}
	full := r.tree.Full()
	if full {
		size += chunkBytes
	}
	paid := !r.letGo && (size == 0 || r.charge(size))
	if !paid && (r.letGo || !r.isOverItsCap(size)) {
		r.more().dropped.forMemory(lost)
		return ref, nil
	}
	if full {
		r.grow()
	}
	r.changed = true
	ref, n = r.tree.Add(parent, start)
	if !paid && !r.makeRoomFor(size, ref) {
		r.tree.Remove(ref.Index)
		r.more().dropped.forMemory(lost)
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
	r.dropShortestWhile(func() bool { return r.isOverItsCap(bytes) && r.tree.Find(ref) != nil }, r.more().dropped.forMemory)
	return r.tree.Find(ref) != nil && r.charge(bytes)
}

// payFor charges for a span that has ended with that size, or else gives up the span or its contents.
func (r *request) payFor(ref tree.Ref, h *heldSpan, size int) {
	if more := size - h.bytes; more > 0 && !r.charge(more) && !r.makeRoomFor(more, ref) {
		n := r.tree.Find(ref)
		switch {
		case n == nil:
		case n.Ended() && n.IsLeaf() && ref.Index != tree.Root:
			r.drop(ref.Index, r.more().dropped.forMemory)
		default: // the rest of the tree needs it
			h.span, h.detached = sdkspan.Stripped(h.span), true
			r.more().dropped.calls++
		}
		return
	}
	h.bytes = max(h.bytes, size)
}

// settle measures an ended span in full, and gives it its own copy of its text. A short attribute
// may be part of a large body, which it keeps alive and the caps cannot see.
func (r *request) settle(ref tree.Ref, h *heldSpan) {
	if !h.detached && h.state != spanOpen && h.span != nil {
		h.span, h.detached = sdkspan.Detached(h.span), true
		r.payFor(ref, h, heldBytes+sdkspan.Size(h.span))
	}
}

// trim drops the shortest ranges until the request is within its cap.
func (r *request) trim() {
	if r.tree.Len() > maxRanges && r.stage == running {
		r.dropShortestWhile(func() bool { return r.tree.Len() > maxRanges }, r.more().dropped.pastCap)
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

// best returns the copy of a span that says most of it, or nil if none is held.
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

func (rec *recorder) wakeForRoom() {
	select {
	case rec.crowded <- struct{}{}:
	default:
	}
}

// makeRoom gives requests up until the total is low again: first those that only linger, and
// then the oldest of those that are not yet kept.
func (rec *recorder) makeRoom() {
	if diag.Flight.HeldBytes.Load() <= lowWater {
		return
	}
	var lingerers, others []*request
	letGo := 0
	for r := range rec.requests.all {
		r.mu.Lock()
		switch {
		case r.stage == lingering:
			lingerers = append(lingerers, r)
		case !r.kept:
			others = append(others, r)
		}
		if r.letGo {
			letGo++
		}
		r.mu.Unlock()
	}
	slices.SortFunc(others, func(a, b *request) int { return cmp.Compare(a.origin.Sub(b.origin), 0) })
	for _, r := range append(lingerers, others...) {
		if diag.Flight.HeldBytes.Load() <= lowWater {
			return
		}
		r.giveWay(&letGo)
	}
	if diag.Flight.HeldBytes.Load() > highWater {
		time.Sleep(10 * time.Millisecond) // the rest is waiting for the sender
	}
}

var memoryFull diag.Once

func warnMemoryFull() {
	memoryFull.Warnf("the flight recorder has filled its %d MiB, so the oldest requests lose what is under their root; "+
		"is a root span never ended, or the exporter stuck?", maxBytes>>20)
}

func countAbandoned() {
	diag.Flight.AbandonedRequests.Add(1)
	warnMemoryFull()
}

// giveWay frees most of a request's memory. letGo counts those of which only the root is left.
func (r *request) giveWay(letGo *int) {
	r.mu.Lock()
	defer r.unlock()
	switch {
	case r.stage == lingering:
		r.free()
	case r.stage == judged && !r.kept:
		r.more().dropped.forMemory(r.countUnsent() + 1)
		r.free()
	case r.stage != running:
	case r.letGo:
		if *letGo > maxLetGo {
			*letGo--
			r.free()
		}
	case r.canShed():
		goal := r.used / 4
		r.dropShortestWhile(func() bool { return r.used > goal && r.tree.Len() > shedFrom }, r.more().dropped.forMemory)
		r.shrink()
	default:
		*letGo++
		r.letGoOfAllButRoot()
	}
}

// canShed reports whether the request is a busy stream, which should go on being recorded, and
// most of whose memory is in spans. Dropping a region frees none.
func (r *request) canShed() bool {
	busy := r.changed || r.age()-r.changedAt < idleAfter
	return busy && r.tree.Len() > shedFrom && r.used > 2*r.chunks*chunkBytes
}

// letGoOfAllButRoot leaves a request that is still judged, and can be kept alone.
func (r *request) letGoOfAllButRoot() {
	countAbandoned()
	more := r.more()
	more.dropped.forMemory(r.countUnsent() + len(more.followers))
	r.letGo = true
	r.releaseBelowRoot()
	r.loosen(func(sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan { return nil })
	for h := range r.root().Value.held.copies {
		h.bytes = 0
	}
	r.used = requestBytes + r.root().Value.bytes()
	r.shrink()
}

// loosen lets go of what the program may have abandoned, and only the recorder would keep alive:
// all of the context but its baggage, and the open spans, for which it holds stand-ins until they end.
func (r *request) loosen(standIn func(live sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan) {
	r.isLoose = true
	r.ctx = baggage.ContextWithBaggage(context.Background(), baggage.FromContext(r.ctx))
	for _, n := range r.tree.All {
		for h := range n.Value.held.copies {
			if h.state == spanOpen && h.span != nil {
				h.span, h.detached = standIn(h.span), true
			}
		}
	}
}
