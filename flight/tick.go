package flight

import (
	"slices"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

const (
	// A request is idle when no range has begun in it for idleAfter. It may be a root that will never
	// end, so no more than maxIdle such requests keep their context and their open spans alive. Nor do more keep
	// the context of a request that has been answered, after one still tick.
	idleAfter = time.Minute
	maxIdle   = 100
)

// tickState is what the recorder's loop notes on a request.
type tickState struct {
	// wasTicked is set by the first tick that finds the request, and isOld by the second.
	wasTicked, isOld bool
	// changed says that a range has begun since the last tick, and changedAt is when one last had.
	changed   bool
	changedAt time.Duration
	// referencesDropped says that [request.dropReferences] has been called since changedAt.
	referencesDropped bool
	// contextsDropped says the same of [request.dropContexts].
	contextsDropped bool
	// contextsDroppedTo is how far [request.dropContextsEndedBefore] has come.
	contextsDroppedTo time.Duration
	// lookDue is the age at which to offer the request to the watchdog again.
	lookDue time.Duration
	// rootWithheld says that the request is over, and waits only to be told so.
	rootWithheld bool
}

// activeAt returns about when a range last began in a request of that age.
func (u *tickState) activeAt(age time.Duration) time.Duration {
	if u.changed && u.wasTicked {
		return age
	}
	return u.changedAt
}

// keepers counts the requests of one tick that may never end, and would keep their context alive.
type keepers struct{ idle, answered, withheld int }

// tick does what is due for one request.
func (r *request) tick(now time.Time, others *keepers) {
	age := now.Sub(r.origin)
	if checkOverdue, mustSnapshot := r.maintain(age, others); checkOverdue || mustSnapshot {
		r.checkOverdue(age, mustSnapshot, others)
	}
}

// maintain frees or trims the request as its age requires. It reports whether to check if it is overdue, and
// whether it needs a snapshot whatever the rules say, as a follower that outlasts its kept leader does.
func (r *request) maintain(age time.Duration, others *keepers) (checkOverdue, mustSnapshot bool) {
	r.mu.Lock()
	defer r.unlock()
	if r.stage == gone || r.stage == judging {
		return false, false
	}
	if r.wasTicked && !r.isOld {
		r.detachAll()
	}
	if r.changed || !r.wasTicked {
		r.changed, r.changedAt, r.referencesDropped, r.contextsDropped, r.lookDue = false, age, false, false, 0
	}
	r.wasTicked, r.hasLimits = true, false

	extra := r.extras()
	pastLinger := r.isPastLinger()
	switch {
	case r.stage == lingering && pastLinger && extra.leaders == 0:
		r.free()
	case r.stage == judged:
		r.letGoOfContexts(others)
	case r.stage != running || r.inOtherBubble:
	case r.kind == lateRegion && pastLinger:
		r.afterUnlock(func() { r.endByForce(&cut{}) })
	case r.evicted:
	case r.rootWithheld:
		return true, false
	default:
		r.letGoIfForgotten(age-r.changedAt, others)
		if age >= r.lookDue {
			r.outlet.recorder.watchdog.offer(r)
		}
		mustSnapshot, extra.hadSnapshot = pastLinger && !extra.hadSnapshot, pastLinger
		return extra.watch.Due(age), mustSnapshot
	}
	return false, false
}

// letGoIfForgotten drops what a request keeps alive, if it has been still for so long that it may never end,
// and too many others have.
func (r *request) letGoIfForgotten(stillFor time.Duration, others *keepers) {
	if stillFor >= idleAfter && !r.referencesDropped {
		if others.idle++; others.idle > maxIdle {
			r.dropReferences(func(s sdktrace.ReadOnlySpan) sdktrace.ReadOnlySpan { return sdkspan.Detached(sdkspan.Peek(s)) })
		}
	}
	if stillFor > 0 && r.generation > 0 {
		r.letGoOfContexts(others)
	}
}

// letGoOfContexts is for a request whose contexts are those of one that has been answered.
func (r *request) letGoOfContexts(others *keepers) {
	if r.isOld && !r.contextsDropped {
		if others.answered++; others.answered > maxIdle {
			r.dropContexts()
		}
	}
}

// detachAll detaches every ended span. Call it once the request has turned out to be long-lived.
func (r *request) detachAll() {
	r.isOld, r.firstName = true, strings.Clone(r.firstName)
	for i, n := range r.tree.All {
		ref := r.tree.RefOf(i)
		for h := range n.Value.held.copies {
			if r.tree.Find(ref) != nil {
				r.detach(ref, h)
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

// checkOverdue measures a running request, and sends a snapshot if it is overdue or mustSnapshot is set.
func (r *request) checkOverdue(age time.Duration, mustSnapshot bool, others *keepers) {
	for _, s := range r.openSpans() {
		switch withheld := s.withheldFor(age, r.origin); {
		case withheld <= toldWithin:
			s.measure()
		case withheld < mayComeWithin && s.awaitRoot(others):
			return
		default:
			s.markWithheld()
		}
	}

	r.mu.Lock()
	if r.stage != running || r.evicted {
		r.unlock()
		return
	}
	r.dropContextsEndedBefore(age - idleAfter)
	c := &copier{request: r, withNotes: true}
	current, follows := r.describe(age, c), r.extra.decision
	// A follower is judged by itself only once it has outstayed its leader.
	ownVerdict := r.kind == ordinary && !mustSnapshot && (follows == nil || r.extra.hadSnapshot)
	r.unlock()

	var verdict keep.Verdict
	rec := r.outlet.recorder
	if ownVerdict {
		verdict = rec.judge.Load().Look(rec.uptime(), &current)
	} else {
		current.Watch.Skip(age)
	}
	if mustSnapshot {
		verdict = keep.Verdict{Rule: follows.rule, Snapshot: current.Watch.NextSnapshot()}
	}
	r.sendSnapshot(c, verdict, current.Watch)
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
