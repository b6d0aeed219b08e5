package flight

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// cut is the verdict on a request that is ended by force, and the copy that it was made on.
type cut struct {
	verdict keep.Verdict
	copier  *copier
}

// cutOff sends the running requests that have a span of p's, and that a rule would keep already. It
// reports whether the end of a root may still be on its way.
func (rec *recorder) cutOff(p *processor) (untold bool) {
	rec.cutting.Lock()
	defer rec.cutting.Unlock()
	for r := range rec.requests.all {
		if r.outlet.processor == p {
			recoverPanic(func() { untold = r.giveUpOnRoot(true) || untold })
		}
	}
	// Each round may make followers of those that an earlier one passed over.
	for round, cut := 0, true; cut; round++ {
		cut = false
		for r := range rec.requests.all {
			recoverPanic(func() { cut = r.cutOff(p, round == 0) || cut })
		}
	}
	return untold
}

// cutOff ends the request by force if a rule would keep it, and reports whether it did. After the first round
// it ends only followers of kept requests. If the root's own provider is not shutting down, it sends a
// snapshot instead.
func (r *request) cutOff(p *processor, first bool) bool {
	r.mu.Lock()
	extra, goesOn := r.extras(), !r.outlet.closing.Load() && !shutdown.Leaving()
	if r.stage != running || extra.cut != nil || r.inOtherBubble || !r.canBeEnded() || goesOn && !first || !slices.Contains(r.processors(), p) {
		r.unlock()
		return false
	}
	c := &cut{copier: &copier{request: r, withNotes: goesOn}}
	current, follows := r.describe(r.age(), c.copier), extra.decision
	judge := first && r.kind == ordinary && (follows == nil || extra.hadSnapshot)
	r.unlock()

	if rec := r.outlet.recorder; judge {
		rule := (*keep.Judge).CutOff
		if goesOn {
			rule = (*keep.Judge).LastLook
		}
		c.verdict = rule(rec.judge.Load(), rec.uptime(), &current)
		r.mu.Lock()
		extra.watch = current.Watch
		r.mu.Unlock()
	}
	switch {
	case c.verdict.Rule == "" && follows == nil:
		return false
	case !goesOn && r.outlet.ignoresSpans():
		if first {
			diag.Flight.AbandonedRequests.Add(1)
			warnOfIgnoredSpans()
		}
		return false
	case !goesOn:
		c.copier.addWhy(&c.verdict)
		r.endByForce(c)
		return true
	case c.verdict.Rule == "":
		c.verdict = keep.Verdict{Rule: follows.rule, Snapshot: current.Watch.NextSnapshot()}
	}
	r.sendSnapshot(c.copier, c.verdict, current.Watch)
	return false
}

// canBeEnded reports whether the root has no span, or one that is still open and held live.
func (r *request) canBeEnded() bool {
	root := r.root().Value.held
	return root == nil || root.span != nil && !root.detached && r.untoldRoot() == nil
}

// endByForce ends every open range, marked as unfinished, and concludes with that verdict. The
// SDK's spans are really ended, so each processor sees that once, and the program's own End does nothing.
func (r *request) endByForce(c *cut) {
	r.mu.Lock()
	if r.stage != running {
		r.unlock()
		return
	}
	extra, age := r.extras(), r.age()
	extra.cut = c
	for i, n := range r.tree.All {
		if e := &n.Value; e.held == nil && !n.Ended() {
			if e.notes == nil {
				e.notes = &notes{}
			}
			if e.notes.unfinished = true; i != tree.Root {
				r.tree.End(i, age)
			}
		}
	}
	r.unlock()

	engine.Default.Disclaim()
	for _, s := range r.openSpans() {
		recoverSpanPanic(func() {
			if live, ok := s.live.(trace.Span); ok && live.IsRecording() {
				live.SetAttributes(keep.Unfinished)
				live.End(trace.WithTimestamp(r.origin.Add(age)))
			}
			if !s.live.EndTime().IsZero() {
				s.markWithheld() // if a processor in front of ours has kept the end back
			}
		})
	}
	r.mu.Lock()
	if r.stage == running && r.root().Value.held == nil {
		r.endRoot(age)
	} else {
		r.unlock()
	}
}

// forget frees the requests that p was to send, but for those that the sender has. It counts those still running.
func (rec *recorder) forget(p *processor) {
	for r := range rec.requests.all {
		r.mu.Lock()
		if r.outlet.processor != p {
			r.forgetSpansOf(p)
			r.unlock()
			continue
		}
		if r.stage == running && r.kind == ordinary && !r.evicted && !r.extras().watch.Skipped() && r.untoldRoot() == nil {
			diag.Flight.UnfinishedRequests.Add(1)
		}
		if r.stage == running || r.stage == lingering || r.stage == judged && !r.kept {
			r.free()
		}
		r.unlock()
	}
}

// forgetSpansOf gives p, as they are, its ended spans in a request that goes on without it.
func (r *request) forgetSpansOf(p *processor) {
	if r.stage == gone || r.kept {
		return
	}
	for _, n := range r.tree.All {
		h := n.Value.held.copyFor(p)
		if h == nil || h.state == spanDone || h.state == spanWithheld {
			continue
		}
		if h.state == spanWaiting {
			h.state = spanDone
			r.released = &heldSpan{outlet: h.outlet, span: h.span, nextReleased: r.released}
		}
		if n.Value.held.twin == nil && !h.sampled {
			r.extras().dropped.pastCapRanges++
		}
	}
}
