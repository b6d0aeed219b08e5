package flight

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// cutOff ends and sends the running requests that have a span of p's, and that a rule would keep already.
func (rec *recorder) cutOff(p *processor) {
	rec.cutting.Lock()
	defer rec.cutting.Unlock()
	// Each round may make followers of those that an earlier one passed over.
	for round, cut := 0, true; cut; round++ {
		cut = false
		for r := range rec.requests.all {
			protect(func() { cut = r.cutOff(p, round == 0) || cut })
		}
	}
}

// cutOff reports whether it ended the request. With judge unset, it ends only a follower of a kept one.
func (r *request) cutOff(p *processor, judge bool) bool {
	r.mu.Lock()
	more := r.more()
	if r.stage != running || more.cut || r.inOtherBubble || !r.canBeEnded() || !slices.Contains(r.processors(), p) {
		r.unlock()
		return false
	}
	c := &copier{request: r}
	asItStands, follows := r.describe(r.age(), c), more.decision != nil
	judge = judge && r.kind == ordinary && (!follows || more.shown)
	r.unlock()

	var verdict keep.Verdict
	var reasons []attribute.KeyValue
	if rec := r.outlet.recorder; judge {
		verdict = rec.judge.Load().CutOff(rec.uptime(), &asItStands)
		r.mu.Lock()
		more.watch = asItStands.Watch
		r.mu.Unlock()
	}
	if verdict.Rule != "" {
		reasons = c.explain(&verdict)
	} else if !follows {
		return false
	}
	r.endByForce(verdict.Rule, reasons)
	return true
}

// canBeEnded reports whether the root has no span, or one that is still held live.
func (r *request) canBeEnded() bool {
	root := r.root().Value.held
	return root == nil || root.span != nil && !root.detached
}

// endByForce ends every open range, marked as unfinished, and concludes with that verdict. The
// SDK's spans are really ended, so each processor sees that once, and the program's own End does nothing.
func (r *request) endByForce(rule string, reasons []attribute.KeyValue) {
	r.mu.Lock()
	if r.stage != running {
		r.unlock()
		return
	}
	more, age := r.more(), r.age()
	more.cut, more.cutRule, more.reasons = true, rule, reasons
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

	for _, s := range r.openSpans() {
		protectSpan(func() {
			if live, ok := s.live.(trace.Span); ok && live.IsRecording() {
				live.SetAttributes(keep.Unfinished)
				live.End(trace.WithTimestamp(r.origin.Add(age)))
				s.giveUp() // if a processor in front of ours has kept the end back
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
		if r.outlet.processor != p {
			continue
		}
		r.mu.Lock()
		if r.stage == running && r.kind == ordinary && !r.letGo && !r.more().watch.Skipped() {
			diag.Flight.UnfinishedRequests.Add(1)
		}
		if r.stage == running || r.stage == lingering || r.stage == judged && !r.kept {
			r.free()
		}
		r.unlock()
	}
}
