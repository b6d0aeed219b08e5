package relate

import (
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// crashWait is how long after a death its spans are sent. By then the process's start/end ranges
// have been closed too.
const crashWait = ring.ProcessCheck + 200*time.Millisecond

// crashes holds the Go spans that dead processes left open, and so never exported, by process.
type crashes map[int]*crash

type crash struct {
	noticedAt time.Duration
	open      []*node
	// passes counts those that have ended since the last of open was closed.
	passes int
}

// add takes over a sendable range of rangebridge's own, whose fate is yet to be counted.
func (cs crashes) add(n *node, end time.Duration) {
	c := cs[n.thread.Process]
	if c == nil {
		c = &crash{noticedAt: end}
		cs[n.thread.Process] = c
	}
	c.open, c.passes = append(c.open, n), 0
}

// sendDueCrashes sends the crashes that have waited long enough. Call it at the end of a pass that began at
// that time.
func (r *Relater) sendDueCrashes(began time.Duration) {
	for process, c := range r.crashes {
		if c.passes++; c.passes > 1 && began-c.noticedAt >= crashWait {
			r.sendCrash(c, r.config.DisclaimedAt(process))
			delete(r.crashes, process)
		}
	}
}

// sendCrash sends the spans that began after disclaimedAt, and the native ones that wait directly under
// them. MaxSpans is for the native ones only.
func (r *Relater) sendCrash(c *crash, disclaimedAt time.Duration) {
	for _, n := range c.open {
		if n.anchor != nil {
			n.anchor.open--
		}
	}
	sent := slices.DeleteFunc(c.open, func(n *node) bool { return n.start <= disclaimedAt })
	r.counts.Fates[Own] += len(c.open) - len(sent)
	r.counts.Fates[Sent] += len(sent)
	r.counts.Crashed += len(sent)

	isSent := map[[8]byte]bool{}
	for _, n := range sent {
		isSent[n.inside.anchor.Span] = true
	}
	for _, n := range sent {
		ids := &n.inside.anchor
		n.callHeaders, n.attributes = nil, append(n.attributes, keep.Unfinished)
		if !isSent[ids.Parent] {
			n.attributes = append(n.attributes, (&keep.Verdict{Rule: keep.RuleCrash}).Reasons()...)
		}
		s := r.config.span(&trace{id: ids.Trace}, &n.details, n.start, max(n.start, c.noticedAt), !ids.Sampled)
		s.Name, s.ID, s.Parent = r.texts.clean(n.name), ids.Span, ids.Parent
		r.config.Send(s)
		// Not those under its children: a child that had ended was lost with the process.
		if a := n.anchor; a != nil && a.kept == nil {
			a.kept = &trace{id: ids.Trace}
			r.anchors.sendHeld(a)
		}
	}
}
