package flight

import (
	"slices"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

const (
	// A request is idle when no range has begun in it for idleAfter. It may be a root that will never
	// end, so no more than maxIdle such requests keep their context and their open spans alive.
	idleAfter = time.Minute
	maxIdle   = 100
	// toldWithin is far longer than a span's end takes to reach its processors.
	toldWithin = 500 * time.Millisecond
)

// upkeep is what the recorder's loop notes on a request.
type upkeep struct {
	// wasTicked and isOld say that the loop has met it once, and twice.
	wasTicked, isOld bool
	// changed says that a range has begun since the last tick, and changedAt is when one last had.
	changed   bool
	changedAt time.Duration
	// isLoose says that [request.loosen] has been called since then.
	isLoose bool
	// loosenedTo is how far [request.loosenEndedBefore] has come.
	loosenedTo time.Duration
	// lookDue is the age at which the watchdog wants it back.
	lookDue time.Duration
}

// activeAt returns about when a range last began in a request of that age.
func (u *upkeep) activeAt(age time.Duration) time.Duration {
	if u.changed && u.wasTicked {
		return age
	}
	return u.changedAt
}

// tick does what is due for one request. idle counts the idle ones that have kept their context.
func (r *request) tick(now time.Time, idle *int) {
	age := now.Sub(r.origin)
	if look, show := r.keepUp(age, idle); look || show {
		r.look(age, show)
	}
}

// keepUp reports whether the request is due to be looked at, and whether it must be shown as it stands.
func (r *request) keepUp(age time.Duration, idle *int) (look, show bool) {
	r.mu.Lock()
	defer r.unlock()
	if r.stage == gone || r.stage == judging {
		return false, false
	}
	if r.wasTicked && !r.isOld {
		r.settleAll()
	}
	if r.changed || !r.wasTicked {
		r.changed, r.changedAt, r.isLoose, r.lookDue = false, age, false, 0
	}
	r.wasTicked = true

	more := r.more()
	pastLinger := r.isPastLinger()
	switch {
	case r.stage == lingering && pastLinger && more.leaders == 0:
		r.free()
	case r.stage != running || r.inOtherBubble:
	case r.kind == lateRegion && pastLinger:
		r.afterUnlock(func() { r.endByForce(&cut{}) })
	case r.letGo:
	default:
		if age-r.changedAt >= idleAfter && !r.isLoose {
			if *idle++; *idle > maxIdle {
				r.loosen(func(s sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan { return sdkspan.Detached(sdkspan.Peek(s)) })
			}
		}
		if age >= r.lookDue {
			r.outlet.recorder.watchdog.offer(r)
		}
		show, more.shown = pastLinger && !more.shown, pastLinger
		return more.watch.Due(age), show
	}
	return false, false
}

// settleAll is for a request that has turned out to be held for a while.
func (r *request) settleAll() {
	r.isOld, r.firstName = true, strings.Clone(r.firstName)
	for i, n := range r.tree.All {
		ref := r.tree.RefOf(i)
		for h := range n.Value.held.copies {
			if r.tree.Find(ref) != nil {
				r.settle(ref, h)
			}
		}
	}
}

// openSpan is a span of the SDK's that no processor of ours has seen end.
type openSpan struct {
	place
	held *heldSpan
	live sdktrace.ReadOnlySpan
}

// openSpans returns them with the innermost first.
func (r *request) openSpans() (open []openSpan) {
	r.mu.Lock()
	defer r.unlock()
	if r.stage != running {
		return nil
	}
	for i, n := range r.tree.ParentsFirst {
		for h := range n.Value.held.copies {
			if h.state == spanOpen && h.span != nil && !h.detached {
				open = append(open, openSpan{place{r, r.tree.RefOf(i)}, h, h.span})
			}
		}
	}
	slices.Reverse(open)
	return open
}

// look measures a running request, and sends a snapshot if it is overdue or must be shown.
func (r *request) look(age time.Duration, show bool) {
	for _, s := range r.openSpans() {
		if end := s.live.EndTime(); !end.IsZero() && age-end.Sub(r.origin) > toldWithin {
			s.giveUp()
			continue
		}
		s.measure()
	}

	r.mu.Lock()
	if r.stage != running || r.letGo {
		r.unlock()
		return
	}
	r.loosenEndedBefore(age - idleAfter)
	c := &copier{request: r, withNotes: true}
	asItStands, follows := r.describe(age, c), r.rare.decision
	// A follower is judged by itself only once it has outstayed its leader.
	ownVerdict := r.kind == ordinary && !show && (follows == nil || r.rare.shown)
	r.unlock()

	var verdict keep.Verdict
	rec := r.outlet.recorder
	if ownVerdict {
		verdict = rec.judge.Load().Look(rec.uptime(), &asItStands)
	} else {
		asItStands.Watch.Skip(age)
	}
	if show {
		verdict = keep.Verdict{Rule: follows.rule, Snapshot: asItStands.Watch.NextSnapshot()}
	}
	r.sendSnapshot(c, verdict, asItStands.Watch)
}

// measure charges for what an open span holds by now.
func (s openSpan) measure() {
	at, n := s.lock()
	defer at.request.unlock()
	h := s.held
	if n == nil || h.state != spanOpen || h.span == nil {
		return
	}
	peeked := sdkspan.Peek(h.span)
	size := heldBytes + sdkspan.Size(peeked)
	if size > maxRequestBytes/2 {
		h.span, h.detached, size = sdkspan.Stripped(peeked), true, openSpanBytes
	}
	at.request.resize(h, size)
}

// giveUp is for a span that has ended, when a processor in front of ours has kept that back. It is never sent.
func (s openSpan) giveUp() {
	end := s.live.EndTime()
	at, n := s.lock()
	r := at.request
	if n == nil || s.held.state != spanOpen {
		r.unlock()
		return
	}
	s.held.state, s.held.span = spanDone, nil
	if at.ref.Index == tree.Root && n.Value.held.best() == nil {
		r.kind = batch // there is nothing to put a verdict on
	}
	r.spanEnded(at.ref, s.held, end, 0)
}
