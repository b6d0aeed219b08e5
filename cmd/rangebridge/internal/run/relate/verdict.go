package relate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// lookInterval is how often the running requests are asked whether they are due for a look.
const lookInterval = 100 * time.Millisecond

// endPass gives the verdicts that are due, and sends snapshots of the requests that are overdue.
func (rs *requests) endPass(began time.Duration) {
	rs.readTo, rs.passBegan = rs.passBegan, began
	rs.concludeDue()
	rs.unwrapUndecided(rs.readTo - repeatsWithin)
	if rs.readTo-rs.lookedAt < lookInterval {
		return
	}
	rs.lookedAt = rs.readTo
	for _, q := range slices.Clone(rs.running) {
		if root := q.root(); !root.Ended() && rs.readTo-root.Start >= keep.OverdueAfter && rs.hasLongLoop(q, rs.readTo, true) {
			rs.unwrap(q)
		}
	}
	for _, q := range rs.running {
		if root := q.root(); !root.Ended() && q.trace.origin != inGoRequest && q.watch.Due(rs.readTo-root.Start) {
			if v := rs.askJudge(q, rs.readTo, rs.judge.Look); v.Rule != "" {
				rs.sendSnapshot(q, &v)
			}
		}
	}
}

func (rs *requests) concludeDue() {
	for _, q := range rs.dueNow {
		rs.conclude(q)
	}
	rs.dueNow, rs.dueNext = rs.dueNext, nil
}

func (rs *requests) rootEnded(q *request) {
	// An unclosed root ends when its death is noticed, and time since the death must not count
	// against it. If it had been silent since before the last pass, it was alive when that began.
	if q.root().Value.unclosed && q.latest < rs.readTo {
		q.latest = rs.passBegan
	}
	switch {
	case !q.sending && rs.hasLongLoop(q, q.root().End, false):
		rs.undecided = append(rs.undecided, q)
	case q.tree.HasOpen():
		rs.dueNext = append(rs.dueNext, q)
	default:
		rs.conclude(q)
	}
}

// conclude judges a request whose root has ended, sends or counts its ranges, and frees it.
func (rs *requests) conclude(q *request) {
	root := q.root()
	var v keep.Verdict
	if q.trace.origin == startedHere {
		v = rs.askJudgeAtEnd(q, rs.judge)
	} else {
		v = rs.judgePart(q)
	}
	q.spendAllowance()
	if q.isLate && q.trace.top != [8]byte{} {
		q.sending, q.parent = true, cmp.Or(q.parent, q.trace.top)
	}
	if v.Rule != "" {
		q.sending, q.trace.shared = true, nil
	} else if q.watch.Skipped() && (!q.sending || q.holder != nil) {
		rs.counts.Refused++
	}
	switch {
	case q.isAloneOnWorker() && (v.Rule == "" || v.Rule == keep.RuleAll):
		root.Value.sent = true
		rs.counts.Fates[OnWorker]++
	case q.sending:
		culprit := int32(noCulprit)
		if v.Culprit != nil {
			culprit = rs.judgeInput.indexes[v.Culprit.Range]
		}
		rs.sendEnded(q, &v, culprit)
		if !q.isLate {
			q.trace.top = root.Value.id
		}
	case root.Value.unclosed && !q.watch.Skipped():
		rs.counts.Unfinished++
	}
	late := rs.freeAndMove(q, func(i int32, n *tree.Node[entry]) *request {
		if q.outlives(n) {
			return rs.startLate(q, i)
		}
		return nil
	})
	for _, l := range late {
		if l.root().Ended() {
			rs.conclude(l)
		}
	}
}

// isAloneOnWorker reports whether a request would be a trace of one span, from a library's own thread.
func (q *request) isAloneOnWorker() bool {
	return q.trace.origin == startedHere && q.tree.Len() == 1 && !q.isLate && !q.root().Value.sent && isLibrarysWorker(q.root().Value.thread)
}

// startLate starts a request in q's trace, for a range that outlives q.
func (rs *requests) startLate(q *request, i int32) *request {
	n := q.tree.At(i)
	l := rs.start(q.trace, n.Value, n.Start)
	l.isLate, l.sending, l.parent = true, q.sending, q.parentOf(i)
	return l
}

// outlives reports whether a range is left to be judged by itself. One that was cut off with its root is not.
func (q *request) outlives(n *tree.Node[entry]) bool {
	root := q.root()
	return !n.Ended() || !q.sending && n.End > root.End && (!n.Value.unclosed || !root.Value.unclosed)
}

// freeAndMove frees a request. Where leave starts a new request for a range, that range and all under it move
// there, and the new requests are returned. The other ranges are counted, if they were not sent.
func (rs *requests) freeAndMove(q *request, leave func(int32, *tree.Node[entry]) *request) (left []*request) {
	fates, ifLeftOut, ifNoRoom := &rs.counts.Fates, Unsampled, Unsampled
	if q.sending {
		ifLeftOut, ifNoRoom = OverCap, NoRoom
	}
	fates[ifLeftOut] += q.overCap
	fates[ifNoRoom] += q.noRoom

	type place struct {
		request *request
		index   int32
	}
	moved := map[int32]place{}
	for i, n := range q.tree.ParentsFirst {
		to := moved[n.Parent()]
		isRoot := to.request == nil
		if isRoot {
			to.request = leave(i, n)
		}
		switch {
		case !isRoot:
			to.index = rs.add(to.request, to.index, n.Value, n.Start)
		case to.request != nil:
			to.request.latest, left = q.latest, append(left, to.request)
		case n.Value.sent:
			continue
		case rs.wants(q, i):
			fates[ifLeftOut]++
			continue
		default:
			fates[TooShort]++
			continue
		}
		moved[i] = to
		if n.Ended() {
			to.request.tree.End(to.index, n.End)
		}
	}
	rs.free(q)
	for _, l := range left {
		rs.grant(l)
	}
	return left
}
