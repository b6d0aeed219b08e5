package flight

import (
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// A processor in front of ours may withhold a span's end: for good, as a filter does, or for a while, in a buffer
// or behind a lock.

const (
	// toldWithin is far longer than an end takes to reach us if it is not withheld.
	toldWithin = 500 * time.Millisecond
	// mayComeWithin is how long one that is withheld is waited for, apart from a child of a request that still runs.
	mayComeWithin = 30 * time.Second
	// maxWithheldRoots caps the requests that wait so for their root.
	maxWithheldRoots = 1000
)

// withheldFor returns how long ago the span ended, in a request of that age. It is 0 if it has not.
func (s openSpan) withheldFor(age time.Duration, origin time.Time) time.Duration {
	if end := s.live.EndTime(); !end.IsZero() {
		return age - end.Sub(origin)
	}
	return 0
}

// awaitRoot reports whether to go on waiting for a withheld span, as it is a root that no processor has seen end.
func (s openSpan) awaitRoot(others *keepers) bool {
	at, n := s.lock()
	r := at.request
	defer r.unlock()
	if n == nil || at.ref.Index != tree.Root || r.stage != running || n.Value.held.hasEndedCopy() {
		return false
	}
	r.rootWithheld = true
	s.held.outlet.endsRewritten.Store(true)
	r.letGoOfContexts(others)
	others.withheld++
	return others.withheld <= maxWithheldRoots
}

// isUntold reports whether the span has ended, and its processor has yet to hear of it. The request is locked.
func (h *heldSpan) isUntold() bool {
	return h.state == spanOpen && h.span != nil && !h.detached && !h.span.EndTime().IsZero()
}

// untoldRoot returns the copies of a running request's root that are untold. The request is locked.
func (r *request) untoldRoot() (copies []openSpan) {
	for h := range r.root().Value.held.copies {
		if r.stage == running && h.isUntold() {
			copies = append(copies, openSpan{place{request: r}, h, h.span})
		}
	}
	return copies
}

// giveUpOnRoot ends a request whose root is untold, and reports whether it was. If patient, it leaves
// one whose end may still be on its way to every processor.
func (r *request) giveUpOnRoot(patient bool) (untold bool) {
	r.mu.Lock()
	copies := r.untoldRoot()
	wait := patient && !r.rootWithheld && !r.root().Value.held.hasEndedCopy()
	r.mu.Unlock()
	if !wait {
		for _, s := range copies {
			s.markWithheld()
		}
	}
	return len(copies) > 0
}

func (h *heldSpan) hasEndedCopy() bool {
	for c := range h.copies {
		if c.state != spanOpen {
			return true
		}
	}
	return false
}

// endWithheldChildren ends the ranges of spans that only seem to outlive the root. One that has failed unseen
// stays open, to be judged by itself if its end does come.
func (r *request) endWithheldChildren() {
	for i, n := range r.tree.Open {
		first := n.Value.held
		seen := first.hasEndedCopy()
		for h := range first.copies {
			if (seen || h.outlet.endsRewritten.Load()) && h.isUntold() && (seen || h.span.Status().Code != codes.Error) {
				end := h.span.EndTime()
				if h.state, h.span = spanWithheld, nil; !first.isAwaited() {
					r.tree.End(i, end.Sub(r.origin))
				}
			}
		}
	}
}

// markWithheld ends the span's range. The span is sent only if its end does come.
func (s openSpan) markWithheld() {
	end := s.live.EndTime()
	at, n := s.lock()
	r := at.request
	if n == nil || s.held.state != spanOpen {
		r.unlock()
		return
	}
	s.held.state, s.held.span = spanWithheld, nil
	s.held.outlet.endsRewritten.Store(true)
	if at.ref.Index == tree.Root && n.Value.held.best() == nil {
		r.kind = batch // there is nothing to put a verdict on
	}
	r.spanEnded(at.ref, s.held, end, 0)
}

// endLate is the rest of [heldSpan.end] for a span that was marked as withheld. It unlocks the request.
func (r *request) endLate(ref tree.Ref, own *heldSpan, s sdktrace.ReadOnlySpan) (taken bool) {
	defer r.unlock()
	own.span, own.state, own.detached = s, spanWaiting, false
	if own.sampled {
		own.state = spanDone
	}
	r.detach(ref, own)
	return !own.sampled
}

// awaitWithheld has the copies of a span that are still withheld follow their request, which is being sent.
func (r *request) awaitWithheld(first *heldSpan, explained *reasons) {
	var e *awaitedEnd
	for h := range first.copies {
		if h.state == spanWithheld {
			if h.state = spanDone; e == nil {
				e = &awaitedEnd{taken: true, kept: &additions{reasons: explained}}
			}
			e.left.Add(1)
		}
	}
	if e != nil {
		r.outlet.recorder.await(first.key, e, func() {})
	}
}
