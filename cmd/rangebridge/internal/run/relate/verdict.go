package relate

import (
	"cmp"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// lookInterval is how often the running requests are asked whether they are due for a look.
const lookInterval = 100 * time.Millisecond

// hearing is a request as the judge sees it. Its memory is reused for the next.
type hearing struct {
	keep.Request
	of *request
	// until is when the ranges that are open or unfinished are taken to end.
	until time.Duration
	flat  tree.Flat
	// indexes holds the index in the tree of each range in flat.
	indexes []int32
}

// Flatten implements [keep.Ranges]. Every copy of one hearing is the same.
func (h *hearing) Flatten(time.Duration) *tree.Flat {
	if len(h.indexes) > 0 {
		return &h.flat
	}
	shift := -h.of.root().Start
	h.of.tree.AppendTo(&h.flat, 0, h.until, shift, func(ref tree.Ref, n *tree.Node[entry]) bool {
		row := &h.flat.Ranges[len(h.indexes)]
		row.Name, h.indexes = n.Value.name, append(h.indexes, ref.Index)
		if n.Value.unfinished {
			row.Open, row.End = true, max(row.Start, h.until+shift)
		}
		return true
	})
	return &h.flat
}

// hear has one of the judge's methods rule on a request that ran until then.
func (rs *requests) hear(q *request, until time.Duration, rule func(*keep.Judge, time.Duration, *keep.Request) keep.Verdict) keep.Verdict {
	h, root := &rs.hearing, q.root()
	h.Request = keep.Request{Name: root.Value.name, FirstName: root.Value.name, Length: until - root.Start, Watch: q.watch, Ranges: h}
	h.of, h.until, h.indexes, h.flat = q, until, h.indexes[:0], tree.Flat{Ranges: h.flat.Ranges[:0]}
	rs.now = max(rs.now, until)
	v := rule(rs.judge, rs.now, &h.Request)
	q.watch = h.Watch
	return v
}

// endPass gives the verdicts that are due, and sends snapshots of the requests that are overdue.
func (rs *requests) endPass(began time.Duration) {
	rs.readTo, rs.passBegan = rs.passBegan, began
	rs.settle()
	if rs.readTo-rs.lookedAt < lookInterval {
		return
	}
	rs.lookedAt = rs.readTo
	for _, q := range rs.running {
		if root := q.root(); !root.Ended() && q.watch.Due(rs.readTo-root.Start) {
			if v := rs.hear(q, rs.readTo, (*keep.Judge).Look); v.Rule != "" {
				rs.sendSnapshot(q, &v)
			}
		}
	}
}

func (rs *requests) settle() {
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
	if q.tree.HasOpen() {
		rs.dueNext = append(rs.dueNext, q)
	} else {
		rs.conclude(q)
	}
}

// conclude judges a request whose root has ended, sends or counts its ranges, and frees it.
func (rs *requests) conclude(q *request) {
	root := q.root()
	var v keep.Verdict
	if root.Value.unclosed {
		v = rs.hear(q, q.latest, (*keep.Judge).CutOff)
	} else {
		v = rs.hear(q, root.End, (*keep.Judge).Decide)
	}
	if q.isLate && q.trace.top != [8]byte{} {
		q.sending, q.parent = true, cmp.Or(q.parent, q.trace.top)
	}
	q.sending = q.sending || v.Rule != ""
	switch {
	case q.sending:
		culprit := int32(noCulprit)
		if v.Culprit != nil {
			culprit = rs.hearing.indexes[v.Culprit.Range]
		}
		rs.sendEnded(q, &v, culprit)
		if !q.isLate {
			q.trace.top = root.Value.id
		}
	case q.watch.Skipped():
		rs.counts.Refused++
	case root.Value.unclosed:
		rs.counts.Unfinished++
	}
	late := rs.disband(q)
	rs.free(q)
	for _, l := range late {
		rs.grant(l)
		if l.root().Ended() {
			rs.conclude(l)
		}
	}
}

// outlives reports whether a range is left to be judged by itself. One that was cut off with its root is not.
func (q *request) outlives(n *tree.Node[entry]) bool {
	root := q.root()
	return !n.Ended() || !q.sending && n.End > root.End && (!n.Value.unclosed || !root.Value.unclosed)
}

// disband moves each range that outlives the root, with all under it, to a request of its own,
// and returns those. It counts the other ranges that were not sent.
func (rs *requests) disband(q *request) (late []*request) {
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
		switch {
		case to.request != nil:
			to.index = rs.add(to.request, to.index, n.Value, n.Start)
		case q.outlives(n):
			to.request = rs.start(q.trace, n.Value, n.Start)
			to.request.isLate, to.request.sending, to.request.parent = true, q.sending, q.parentOf(i)
			to.request.latest, late = q.latest, append(late, to.request)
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
	return late
}
