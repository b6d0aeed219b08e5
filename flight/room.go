package flight

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

const (
	// A growing request with more than shedFrom ranges drops its shortest ones, and is not evicted.
	shedFrom = 64
	// maxEvicted caps the requests of which only the root is left.
	maxEvicted = 10_000
)

func (rec *recorder) wakeForRoom() {
	select {
	case rec.crowded <- struct{}{}:
	default:
	}
}

// makeRoom gives requests up until the total is low again: first those that are over, and
// then the oldest of those that are not yet kept.
func (rec *recorder) makeRoom() {
	if diag.Flight.HeldBytes.Load() <= lowWater {
		return
	}
	var over, others []*request
	evicted := 0
	for r := range rec.requests.all {
		r.mu.Lock()
		switch {
		case r.stage == lingering, r.stage == running && r.rootWithheld:
			over = append(over, r)
		case !r.kept:
			others = append(others, r)
		}
		if r.evicted {
			evicted++
		}
		r.mu.Unlock()
	}
	slices.SortFunc(others, func(a, b *request) int { return cmp.Compare(a.origin.Sub(b.origin), 0) })
	for _, r := range append(over, others...) {
		if diag.Flight.HeldBytes.Load() <= lowWater {
			return
		}
		if !r.giveUpOnRoot(false) {
			r.snapshotBeforeEviction()
			r.freeMemory(&evicted)
		}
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

// snapshotBeforeEviction sends a snapshot of a request that is about to be evicted, if a rule would keep it.
// When very many hang at once, none is held for long enough to be overdue.
func (r *request) snapshotBeforeEviction() {
	r.mu.Lock()
	if r.stage != running || r.kind != ordinary || r.evicted || r.inOtherBubble || r.canShed() || r.extras().watch.WasTried() {
		r.unlock()
		return
	}
	c := &copier{request: r, withNotes: true}
	current := r.describe(r.age(), c)
	r.unlock()
	rec := r.outlet.recorder
	verdict := rec.judge.Load().LastLook(rec.uptime(), &current)
	r.sendSnapshot(c, verdict, current.Watch)
}

// freeMemory frees most of a request's memory. evicted counts those of which only the root is left.
func (r *request) freeMemory(evicted *int) {
	r.mu.Lock()
	defer r.unlock()
	switch {
	case r.stage == lingering:
		r.free()
	case r.stage == judged && !r.kept:
		r.extras().dropped.forMemory(r.countUnsent() + 1)
		r.free()
	case r.stage != running:
	case r.evicted:
		if *evicted > maxEvicted {
			*evicted--
			r.free()
		}
	case r.canShed():
		goal := r.used / 4
		r.dropShortestWhile(func() bool { return r.used > goal && r.tree.Len() > shedFrom }, r.extras().dropped.forMemory)
		r.shrink()
	default:
		*evicted++
		r.evictAllButRoot()
	}
}

// canShed reports whether the request is a busy stream, which should go on being recorded, and
// most of whose memory is in spans. Dropping a region frees none.
func (r *request) canShed() bool {
	age := r.age()
	return age-r.activeAt(age) < idleAfter && r.tree.Len() > shedFrom && r.used > 2*r.chunks*chunkBytes
}

// evictAllButRoot frees everything under the root. The request is still judged, and its root can be kept.
func (r *request) evictAllButRoot() {
	extra := r.extras()
	if warnMemoryFull(); !extra.watch.Skipped() { // or it is counted already
		diag.Flight.AbandonedRequests.Add(1)
	}
	extra.dropped.forMemory(r.countUnsent() + len(extra.followers))
	r.evicted = true
	r.releaseBelowRoot()
	r.dropReferences(func(sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan { return nil })
	for h := range r.root().Value.held.copies {
		h.bytes = 0
	}
	if r.used = requestBytes + r.root().Value.bytes(); r.generation > 0 {
		r.used += leftBehindBytes
	}
	r.shrink()
}

// dropReferences stops the request from keeping alive what the program may have abandoned. It drops the
// contexts, and replaces each open span with what standIn returns.
func (r *request) dropReferences(standIn func(live sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan) {
	r.referencesDropped = true
	r.dropContexts()
	for _, n := range r.tree.All {
		for h := range n.Value.held.copies {
			if h.state == spanOpen && h.span != nil {
				h.span, h.detached = standIn(h.span), true
			}
		}
	}
}

// dropContexts keeps only the baggage of each context.
func (r *request) dropContexts() {
	r.contextsDropped = true
	r.ctx = withBaggageOf(context.Background(), r.ctx)
	for _, n := range r.tree.All {
		n.Value.ctx = withBaggageOf(context.Background(), n.Value.ctx, r.ctx)
		if noted := n.Value.notes; noted != nil && noted.made != nil {
			noted.made.dropContexts()
		}
	}
	// The root's ancestors are in the request that it has outlived.
	if noted := r.root().Value.notes; noted != nil && noted.made != nil {
		for m := noted.made.above; m != nil; m = m.above {
			m.dropContexts()
		}
	}
}

// dropContextsEndedBefore keeps only the baggage of the contexts of ranges that ended before then.
func (r *request) dropContextsEndedBefore(then time.Duration) {
	if then <= r.contextsDroppedTo {
		return
	}
	for _, n := range r.tree.All {
		if n.Ended() && n.End < then && n.End >= r.contextsDroppedTo {
			n.Value.ctx = withBaggageOf(lasting(r.ctx), n.Value.ctx, r.ctx)
		}
	}
	r.contextsDroppedTo = then
}
