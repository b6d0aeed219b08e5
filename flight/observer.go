package flight

import (
	"context"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// observer hears from the engine of what the SDK never sees: regions, fine ranges and batches.
type observer struct{ _ byte }

var theObserver observer

// unowned takes the place of request as a State's Holder, for a range that the observer must not end: a span,
// or a range that found no room. The State's place is then where the range's children go.
type unowned request

func (p place) state() engine.State {
	return engine.State{Holder: p.request, Index: p.ref.Index, Serial: p.ref.Serial}
}

func (p place) unownedState() engine.State {
	if p.request == nil {
		return engine.State{}
	}
	return engine.State{Holder: (*unowned)(p.request), Index: p.ref.Index, Serial: p.ref.Serial}
}

// placeOf returns the place that a State stands for.
func placeOf(s engine.State) (p place, owned bool) {
	p.ref = tree.Ref{Index: s.Index, Serial: s.Serial}
	if p.request, owned = s.Holder.(*request); !owned {
		other, _ := s.Holder.(*unowned)
		p.request = (*request)(other)
	}
	return p, owned
}

// Enabled implements [engine.Observer]. A kept request is whole, so it wants everything.
func (*observer) Enabled(*engine.Site) bool { return true }

// Begin implements [engine.Observer]. The engine calls BeginRegion or BeginSpan in its place.
func (o *observer) Begin(e *engine.Event, parent engine.State) engine.State {
	return o.BeginRegion(context.Background(), e, parent)
}

// BeginRegion implements [engine.SDKObserver].
func (*observer) BeginRegion(ctx context.Context, e *engine.Event, parent engine.State) engine.State {
	// Most regions need no more room, and are where the engine says.
	if p, _ := placeOf(parent); p.request != nil && e.Label.Listed {
		r := p.request
		r.mu.Lock()
		if above := r.tree.Find(p.ref); above != nil && above.Value.span == e.IDs.Span && r.hasFreeNode() {
			ref, n := r.tree.Add(p.ref.Index, r.timeOf(e.Start))
			v := &n.Value
			v.label, v.span, v.ctx, v.goroutine = e.Label, e.IDs.Span, ctx, goroutine.CurrentHandle()
			above.Value.noteRegion()
			r.mu.Unlock()
			return place{r, ref}.state()
		}
		r.mu.Unlock()
	}
	return beginSpanless(ctx, e, parent, nil)
}

// hasFreeNode reports whether the request can take a region at no further cost.
func (r *request) hasFreeNode() bool {
	return r.stage == running && r.changed && !r.tree.Full() && r.tree.Len() < maxRanges
}

// noteRegion says that a range with no span has begun directly under the entry.
func (e *entry) noteRegion() {
	if e.held != nil && !e.held.hasRegions.Load() {
		e.held.hasRegions.Store(true)
	}
}

// BeginSpan implements [engine.SpanObserver].
func (*observer) BeginSpan(e *engine.Event, parent engine.State, start engine.SpanStart) engine.State {
	members := membersOf(start.Members)
	if !e.IDs.HasOwnSpan() {
		if len(members) > 0 {
			return beginSpanlessBatch(e, parent, &start, members)
		}
		return beginSpanless(start.Given, e, parent, &start)
	}

	h := spanIndex.find(spanKey{e.IDs.Trace, e.IDs.Span})
	_, recorded := start.Span.(sdktrace.ReadOnlySpan)
	if e.Owner != nil {
		wiring.spanStarted(e, recorded, h != nil)
	}
	switch {
	case h != nil && len(members) > 0:
		return h.makeBatch(members).unownedState()
	case h != nil:
		return h.unownedState()
	case !recorded && !e.IDs.Sampled:
		droppedSpans.add(e.IDs.Span)
	}
	return engine.State{}
}

// Dropped implements [engine.SDKObserver].
func (*observer) Dropped(span trace.SpanID) { droppedSpans.add(span) }

// membersOf returns the places of the ranges that a batch serves.
func membersOf(contexts []context.Context) (members []place) {
	for _, ctx := range contexts {
		if p := placeIn(ctx); p.request != nil {
			members = append(members, p)
		}
	}
	return members
}

// placeIn returns the place of the range in ctx, which may be nil.
func placeIn(ctx context.Context) place {
	if ctx == nil {
		return place{}
	}
	sc := trace.SpanContextFromContext(ctx)
	if r := engine.RangeIn(ctx); r != nil && r.IDs.Span == sc.SpanID() {
		p, _ := placeOf(r.StateOf(&theObserver))
		return p
	}
	if h := spanIndex.find(keyOf(sc)); h != nil {
		return h.place
	}
	return place{}
}

// lockParent locks the place under which a range with no span goes. It locks nothing if that is the zero place.
func lockParent(e *engine.Event, parent engine.State) (at place, n *node) {
	if at, _ = placeOf(parent); at.request != nil {
		if at, n = at.lock(); n == nil && !e.IDs.Valid() || n != nil && n.Value.span == e.IDs.Span {
			return at, n
		}
		at.request.unlock()
	}
	// The context has only ids, or a span that the engine never saw.
	if h := spanIndex.find(spanKey{e.IDs.Trace, e.IDs.Span}); h != nil {
		return h.lock()
	}
	if at.request == nil || n != nil || droppedSpans.has(e.IDs.Span) {
		return place{}, nil // it is under a span that is not held
	}
	return at.lock()
}

// beginSpanless holds a fine range or, with no start, a region.
func beginSpanless(ctx context.Context, e *engine.Event, parent engine.State, start *engine.SpanStart) engine.State {
	var noted *notes
	size := 0
	if start != nil {
		noted = notesOf(start)
		size = noted.bytes
	}
	if !e.Label.Listed {
		size += labelBytes + len(e.Label.Text)
	}
	at, above := lockParent(e, parent)
	r := at.request
	if r == nil || r.stage != running {
		return beginLateSpanless(ctx, at, e, noted)
	}
	began := r.timeOf(e.Start)
	if noted != nil && !noted.start.IsZero() {
		began = noted.start.Sub(r.origin)
	}
	if above != nil {
		above.Value.noteRegion()
	}
	ref, n := r.add(orRoot(at.ref, above), began, size, false)
	if n == nil {
		r.unlock()
		return at.unownedState()
	}
	n.Value = entry{label: e.Label, notes: noted, span: e.IDs.Span, ctx: ctx, goroutine: goroutine.CurrentHandle()}
	if noted != nil {
		r.makeOrdinary()
	}
	r.unlock()
	return place{r, ref}.state()
}

// beginLateSpanless begins a region or a fine range whose request has ended. That request is locked, unless at
// is the zero place. A region is never judged by itself, so it is held only if it can follow that request.
func beginLateSpanless(ctx context.Context, at place, e *engine.Event, noted *notes) engine.State {
	isRegion := noted == nil
	var o *outlet
	switch earlier := at.request; {
	case earlier != nil && (!e.IDs.Valid() || isRegion && !earlier.canBeFollowed()):
		earlier.unlock()
	case earlier != nil:
		o = earlier.outlet
	case !isRegion:
		o = outletOfEnded(trace.SpanFromContext(ctx))
	}
	if o == nil {
		return engine.State{}
	}
	r := beginAfter(ctx, at, o, e.Label.Text, noted.startOr(o.recorder.now()))
	if r == nil {
		return engine.State{}
	}
	defer r.unlock()
	if isRegion {
		r.kind = lateRegion
	}
	r.setSpanlessRoot(e, noted)
	return place{request: r}.state()
}

func (n *notes) startOr(now time.Time) time.Time {
	if n == nil || n.start.IsZero() {
		return now
	}
	return n.start
}

// Update implements [engine.SpanObserver]. Only a fine range needs it, as the SDK records a span.
func (*observer) Update(s engine.State, call engine.SpanCall) {
	p, owned := placeOf(s)
	if !owned {
		return
	}
	at, n := p.lock()
	defer at.request.unlock()
	if n != nil && !n.Ended() && n.Value.notes != nil {
		at.request.note(n.Value.notes, &call)
	}
}

// End implements [engine.Observer].
func (*observer) End(s engine.State, e *engine.Event, outcome engine.Outcome) {
	p, owned := placeOf(s)
	if p.request == nil || !owned && (!outcome.Failed || e.IDs.HasOwnSpan()) {
		return
	}
	// Most are regions that have stayed where they began.
	r := p.request
	r.mu.Lock()
	if n := r.tree.Find(p.ref); n != nil && owned && n.Value.notes == nil && r.stage == running && !n.Ended() {
		r.tree.End(p.ref.Index, r.timeOf(outcome.End))
		r.trim()
		r.unlock()
		return
	}
	r.mu.Unlock()
	endSpanless(p, owned, outcome)
}

func endSpanless(p place, owned bool, outcome engine.Outcome) {
	at, n := p.lock()
	r := at.request
	if !owned || n == nil || n.Ended() {
		if outcome.Failed && r.stage == running {
			r.mark(&r.failed)
		}
		r.unlock()
		return
	}
	r.checkGoroutine(at.ref, n)
	end := r.timeOf(outcome.End)
	if noted := n.Value.notes; noted != nil {
		if n.Failed = outcome.Failed && !isCancellation(noted.description); n.Failed {
			r.mark(&r.failed)
		}
		if !noted.end.IsZero() {
			end = noted.end.Sub(r.origin)
		}
	}
	if at.ref.Index == tree.Root {
		r.endRoot(end)
		return
	}
	r.tree.End(at.ref.Index, end)
	r.trim()
	r.unlock()
}

// Keep keeps the request that ctx belongs to, whatever the rules say of it. Inside a
// batch it keeps every member. The cap on the rate still applies.
//
// Call it before the request's root span ends. It does nothing if no recorder is on;
// the rule "manual" turns one on for Keep alone.
func Keep(ctx context.Context) {
	if engine.Default.Idle() {
		return
	}
	if p := placeIn(ctx); p.request != nil {
		at, _ := p.lock()
		at.request.mark(&at.request.byHand)
		at.request.unlock()
	}
}
