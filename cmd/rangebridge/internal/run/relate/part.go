package relate

import (
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// A part is a [request] under an anchor. Its spans leave as they end, or wait with the anchor if that
// is unsampled. They go when a Go program keeps the anchor's request, or when run keeps a worker's part.

// origin says what is above a request, and so who may keep it.
type origin uint8

const (
	// startedHere has nothing above it but TRACEPARENT.
	startedHere origin = iota
	// inWorker is under a traceparent that its thread has entered.
	inWorker
	// inGoRequest is under a Go span on its own thread. Only that program can keep it.
	inGoRequest
)

// leastLost is what a part must have lost to name a culprit, unless run keeps it.
const leastLost = time.Millisecond

// newExplainer returns a judge that refuses no part, and names the culprit of one that is slow or has stalled.
func newExplainer(rules keep.Rules) *keep.Judge {
	all, _ := keep.ParseRules(keep.RuleAuto + "," + rules.String() + "," + keep.RuleAll) // of two percentiles, one will do
	return keep.NewJudge(all)
}

// startPart returns the trace for an outermost range under an anchor.
func (rs *requests) startPart(n *node) trace {
	ids := &n.at.anchor
	t := trace{id: ids.Trace, parent: ids.Span, sampled: ids.Sampled, origin: inGoRequest}
	if n.callHeaders != nil {
		t.origin = inWorker
	}
	if t.sampled {
		t.shared = &rs.anchors.get(t.id, [8]byte{}).own.spans
	}
	return t
}

// judgePart returns the verdict on a part that has ended. With no rule, it may still have a culprit.
func (rs *requests) judgePart(q *request) keep.Verdict {
	explained := rs.askJudgeAtEnd(q, rs.explainer)
	if q.trace.origin == inWorker {
		if v := rs.askJudgeAtEnd(q, rs.judge); v.Rule != "" {
			if q.holder != nil {
				rs.anchors.keep(q.holder, &trace{id: q.trace.id})
			}
			return v
		}
	}
	if explained.Lost < leastLost || explained.Culprit == nil {
		return keep.Verdict{}
	}
	rs.judgeInput.Flatten(0) // for the culprit's index
	return keep.Verdict{Culprit: explained.Culprit}
}

// spanCount returns the count of spans that those under an anchor add to.
func (a *anchor) spanCount() *int {
	if a.kept != nil {
		return &a.kept.spans
	}
	return &a.own.spans
}

// sendOrHold sends a span, unless it has a holder that is yet to be kept.
func (tb *anchorTable) sendOrHold(holder *anchor, s outbox.Span) {
	if holder != nil && holder.kept == nil {
		tb.hold(holder, s)
		return
	}
	tb.counts[Sent]++
	tb.config.Send(s)
}
