package flight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/baggage"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

const (
	// A request with over shedFrom ranges, that is still growing, sheds some before it is let go.
	shedFrom = 64
	// maxLetGo caps the requests of which only the root is left.
	maxLetGo = 10_000
)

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
		r.lastLook()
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

// lastLook shows a request that is about to be let go, if a rule would keep it. When very many
// hang at once, none is held for long enough to be overdue.
func (r *request) lastLook() {
	r.mu.Lock()
	if r.stage != running || r.kind != ordinary || r.letGo || r.inOtherBubble || r.canShed() || r.more().watch.WasTried() {
		r.unlock()
		return
	}
	c := &copier{request: r, withNotes: true}
	asItStands := r.describe(r.age(), c)
	r.unlock()
	rec := r.outlet.recorder
	verdict := rec.judge.Load().LastLook(rec.uptime(), &asItStands)
	r.sendSnapshot(c, verdict, asItStands.Watch)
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
	age := r.age()
	return age-r.activeAt(age) < idleAfter && r.tree.Len() > shedFrom && r.used > 2*r.chunks*chunkBytes
}

// letGoOfAllButRoot leaves a request that is still judged, and can be kept alone.
func (r *request) letGoOfAllButRoot() {
	more := r.more()
	if warnMemoryFull(); !more.watch.Skipped() { // or it is counted already
		diag.Flight.AbandonedRequests.Add(1)
	}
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
	r.ctx = withBaggageOf(r.ctx, context.Background())
	for _, n := range r.tree.All {
		n.Value.ctx = withBaggageOf(n.Value.ctx, context.Background())
		for h := range n.Value.held.copies {
			if h.state == spanOpen && h.span != nil {
				h.span, h.detached = standIn(h.span), true
			}
		}
	}
}

// loosenEndedBefore lets a long request keep alive no more of its old ranges' contexts than their baggage.
func (r *request) loosenEndedBefore(then time.Duration) {
	if then <= r.loosenedTo {
		return
	}
	for _, n := range r.tree.All {
		if n.Ended() && n.End < then && n.End >= r.loosenedTo {
			n.Value.ctx = withBaggageOf(n.Value.ctx, r.ctx)
		}
	}
	r.loosenedTo = then
}

func withBaggageOf(from, base context.Context) context.Context { //nolint:revive // both are data here
	return baggage.ContextWithBaggage(base, baggage.FromContext(from))
}
