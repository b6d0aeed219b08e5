package relate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// repeatsWithin is how soon after a range's end the next of its name must begin, to show that it was no wrapper.
const repeatsWithin = 300 * time.Millisecond

// hasLongLoop reports whether a loop in a request had taken most of the run by then. With mark
// set, it makes wrappers of all that had.
func (rs *requests) hasLongLoop(q *request, until time.Duration, mark bool) (found bool) {
	for _, l := range q.loops {
		if l.fills(rs.firstBegan, until) {
			if found = true; mark {
				l.unwrap()
			}
		}
	}
	return found
}

// noteRepeat is for an outermost range that begins. One of its name that has just ended was a request after all.
func (rs *requests) noteRepeat(n *node) {
	for i, q := range rs.undecided {
		if q.root().Value.loop.key.stem == string(stemOf(n.name)) {
			rs.undecided, rs.dueNext = slices.Delete(rs.undecided, i, i+1), append(rs.dueNext, q)
			return
		}
	}
}

// unwrapUndecided unwraps the requests that had ended by then, and have not been repeated.
func (rs *requests) unwrapUndecided(by time.Duration) {
	rs.undecided = slices.DeleteFunc(rs.undecided, func(q *request) bool {
		end := q.root().End
		if end > by {
			return false
		}
		rs.hasLongLoop(q, end, true)
		rs.unwrap(q)
		return true
	})
}

// unwrap makes a request of each range that is directly inside a wrapper, and judges those that
// have ended. The wrappers are no requests: they are sent only if they were sampled.
func (rs *requests) unwrap(q *request) {
	for i, n := range q.tree.All {
		if e := &n.Value; e.loop.wraps() && e.open != nil {
			if q.sending {
				rs.admit(q, i)
			}
			// It will be counted at its end, as a range outside any request is.
			e.open.request, e.open.id, e.sent = nil, e.id, true
		}
	}
	inner := rs.freeAndMove(q, func(i int32, n *tree.Node[entry]) *request {
		if n.Value.loop.wraps() {
			return nil
		}
		if q.sending { // so its trace has begun to leave
			return rs.startLate(q, i)
		}
		t := rs.config.startTrace()
		return rs.start(&t, n.Value, n.Start)
	})
	slices.SortFunc(inner, func(a, b *request) int { return cmp.Compare(a.root().Start, b.root().Start) })
	for _, l := range inner {
		l.isLate = false
		if l.root().Ended() {
			rs.rootEnded(l)
		}
	}
}
