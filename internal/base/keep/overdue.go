package keep

import (
	"cmp"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

const (
	// RuleOverdue is the reason for a snapshot of a request whose name has no history.
	RuleOverdue = "overdue"

	// OverdueAfter is how long a request may run on after a rule would keep it.
	OverdueAfter = 5 * time.Second
	// unknownAfter is how long one may run if its name has no history.
	unknownAfter = 30 * time.Second
	// FirstLook is the age at which a request is first looked at, and lookEvery the longest between two looks.
	FirstLook = time.Second
	lookEvery = 4 * time.Second
	// intervalGrowth is the factor between the intervals from one snapshot to the next.
	intervalGrowth  = 3
	longestInterval = 24 * time.Hour
	// maxCallsLearnt caps what one look learns from, as the history is locked meanwhile.
	maxCallsLearnt = 1000
)

// Watch is what is remembered of a running request between looks. Its times are ages of the request.
type Watch struct {
	nextLook time.Duration
	// triedAt is when a snapshot was last due, and interval how long after that the next one is.
	triedAt, interval time.Duration
	// learntTo is when the calls that had ended were last learnt from.
	learntTo       time.Duration
	snapshots      int32
	countedSkipped bool
}

// Due reports whether a request of that age should be given to [Judge.Look].
func (w *Watch) Due(age time.Duration) bool { return age >= max(FirstLook, w.nextLook) }

// Skip puts the next look off, as if there had been one at that age.
func (w *Watch) Skip(age time.Duration) { w.nextLook = age + lookEvery }

// Skipped reports whether the request has been counted as one that the rate refused.
func (w *Watch) Skipped() bool { return w.countedSkipped }

// WasTried reports whether a snapshot has ever been due.
func (w *Watch) WasTried() bool { return w.triedAt > 0 }

// NextSnapshot counts a snapshot that the caller sends by itself, and returns its number.
func (w *Watch) NextSnapshot() int {
	w.snapshots++
	return int(w.snapshots)
}

// hearRunning also returns the age at which the request is overdue for lack of a history, or 0.
func (j *Judge) hearRunning(now time.Duration, r *Request) (h hearing, unknownAt time.Duration) {
	h = hearing{Judge: j, Request: r, now: now, history: j.histories.of(now, r.Name)}
	h.history.Lock()
	defer h.history.Unlock()
	h.threshold, h.history.usedAt = h.history.Threshold(), now
	if j.rules.percentile > 0 && h.threshold == 0 || j.rules.stall && !h.history.Known() {
		unknownAt = max(unknownAfter, 2*h.history.Longest) // it may be a long poll
	}
	return h, unknownAt
}

// Look judges a request that is still running, and updates its Watch. The verdict sends a snapshot, if anything.
func (j *Judge) Look(now time.Duration, r *Request) Verdict {
	h, unknownAt := j.hearRunning(now, r)
	w := &r.Watch
	if j.rules.stall && r.Length >= OverdueAfter {
		h.learnCalls()
	}
	slow, slowAt := h.slowRule()
	stallAt, stalled := h.firstStall(culprit.Always)

	due := r.Length + lookEvery
	dueIf := func(applies bool, at time.Duration) {
		if applies {
			due = min(due, max(at, w.triedAt+w.interval))
		}
	}
	dueIf(r.ByHand || r.Failed && j.rules.failed, r.MarkedAt+OverdueAfter)
	dueIf(slow != "", slowAt+OverdueAfter)
	dueIf(stalled, stallAt+OverdueAfter)
	dueIf(j.rules.all, OverdueAfter)
	dueIf(h.overshoot() > 0, max(0, r.Caller.Left)+OverdueAfter)
	dueIf(unknownAt > 0, unknownAt)
	// A stall that no snapshot has shown does not wait for the interval, and is what the next one explains.
	since, isNew := culprit.Always, false
	if stalled && w.triedAt > 0 {
		if stallAt, isNew = h.firstStall(w.triedAt); isNew {
			since, due = w.triedAt, min(due, stallAt+OverdueAfter)
		}
	}
	if due > r.Length {
		w.nextLook = due
		return Verdict{}
	}

	w.triedAt, w.nextLook = r.Length, r.Length+lookEvery
	w.interval = min(max(2*OverdueAfter, w.interval*intervalGrowth), longestInterval)
	rule := cmp.Or(h.ruleFor(slow, stalled), RuleOverdue)
	v := h.grant(Verdict{Rule: rule, Snapshot: int(w.snapshots) + 1}, stalled)
	if v.Rule != "" {
		w.snapshots++
	}
	h.blame(&v, !stalled || slow != "" && !isNew, stalled, since)
	return v
}

// learnCalls learns from the calls that have ended since the last look. A stream may be the
// only request of its name for hours.
func (h *hearing) learnCalls() {
	a, left := h.analyze(), maxCallsLearnt
	h.history.Lock()
	defer h.history.Unlock()
	a.EndedCalls(h.Watch.learntTo, func(key tree.Key, self time.Duration) {
		if left--; left >= 0 {
			h.history.LearnCall(h.now, key, self)
		}
	})
	h.Watch.learntTo = h.Length
}

// CutOff judges a request that will never end, as the program is ending. It is sent if a rule
// would keep it as it stands, or if it is overdue and has stopped getting on.
func (j *Judge) CutOff(now time.Duration, r *Request) Verdict {
	h, unknownAt := j.hearRunning(now, r)
	return h.asItStands(0, unknownAt > 0 && r.Length >= unknownAt && r.Length-r.ActiveAt >= OverdueAfter)
}

// LastLook is [Judge.Look] for a request that goes on, but cannot be held until it is overdue.
func (j *Judge) LastLook(now time.Duration, r *Request) Verdict {
	h, unknownAt := j.hearRunning(now, r)
	v := h.asItStands(int(r.Watch.snapshots)+1, unknownAt > 0 && r.Length-r.ActiveAt >= FirstLook)
	if v.Rule != "" {
		r.Watch.snapshots++
	}
	return v
}

func (h *hearing) asItStands(snapshot int, overdue bool) Verdict {
	slow, _ := h.slowRule()
	_, stalled := h.firstStall(culprit.Always)
	rule := h.ruleFor(slow, stalled)
	if rule == "" && overdue {
		rule = RuleOverdue
	}
	v := h.grant(Verdict{Rule: rule, Snapshot: snapshot}, stalled)
	h.blame(&v, slow != "" || overdue && !stalled, stalled, culprit.Always)
	return v
}
