package observe

import (
	"slices"

	"github.com/rangebridge/rangebridge/observe/internal/proflabel"
)

// labelStack is the ranges that the calling goroutine began, oldest first. Some may have ended,
// out of order or elsewhere. Some may be those of a dead goroutine that had the same ID.
type labelStack []*labelledRange

// unwind drops the ended ranges on top. It returns what is left, and the labels that the
// goroutine should have now.
func (s labelStack) unwind() (labelStack, *labelSet) {
	current := s.current()
	labels := current
	for len(s) > 0 && s[len(s)-1].ended.Load() {
		// Labels that came from none of these ranges are not ours to take away.
		if s.gave(labels.ours) {
			labels = s[len(s)-1].before
		}
		s[len(s)-1] = nil
		s = s[:len(s)-1]
	}
	return s, s.withLatestNames(labels.withUsers(current.users))
}

// withLatestNames returns labels, which are renamed if they are the top range's and it has been.
func (s labelStack) withLatestNames(labels *labelSet) *labelSet {
	if len(s) == 0 {
		return labels
	}
	top := s[len(s)-1]
	if top.renamed.Load() == nil && top.request.renamed.Load() == nil {
		return labels
	}
	if latest := top.latest(); latest != top.labels.ours && top.gave(labels.ours) {
		top.labels = joinLabels(latest, labels.users)
		return top.labels
	}
	return labels
}

// endRegionsIn ends the regions that began inside r, as their own Ends may never come. It stops at
// a later span that is still open, since that may outlive r and the regions above it are its own.
func (s labelStack) endRegionsIn(r *labelledRange) {
	at := len(s) - 1
	for at >= 0 && s[at] != r {
		at--
	}
	if at < 0 {
		return
	}
	for i := at + 1; i < len(s); i++ {
		switch inner := s[i]; {
		case inner.ended.Load():
		case inner.isRegion && s[:i].gave(inner.before.ours): // else r may be a dead goroutine's
			inner.ended.Store(true)
		default:
			return
		}
	}
}

// current returns the goroutine's labels, which the program may have changed.
func (s labelStack) current() *labelSet {
	all := proflabel.Current()
	if len(s) > 0 && s[len(s)-1].labels.all == all {
		return s[len(s)-1].labels
	}
	return splitLabels(all)
}

func (s labelStack) gave(labels rangeLabels) bool {
	for _, r := range slices.Backward(s) {
		if r.gave(labels) {
			return true
		}
	}
	return false
}

// gave is [labelledRange.has] for the range's own goroutine, which knows what it last gave.
func (r *labelledRange) gave(labels rangeLabels) bool {
	return r.labels.ours == labels || r.has(labels)
}

// push adds r. At the cap it first drops ranges from under it: those that have ended, and if
// that is not enough, the later half. The oldest stay, as they lead back to the goroutine's own labels.
func (s labelStack) push(r *labelledRange) labelStack {
	s = append(s, r)
	if len(s) <= maxDepth {
		return s
	}
	kept := s[:0]
	for i, old := range s[:len(s)-1] {
		next := s[i+1]
		switch {
		case !old.ended.Load() && len(kept) < maxDepth/2:
			kept = append(kept, old)
		case next.before.ours == old.labels.ours:
			next.before = old.before
		}
	}
	kept = append(kept, r)
	clear(s[len(kept):])
	return kept
}
