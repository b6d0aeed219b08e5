package keep

import (
	"hash/maphash"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// LateAfter returns the age at which a request of that name has run for longer than is usual, or
// than a rule allows. It is 0 if neither is known.
func (j *Judge) LateAfter(name string) time.Duration {
	after := j.rules.slowerThan
	if h := j.histories.find(maphash.String(nameSeed, name)); h != nil {
		h.Lock()
		defer h.Unlock()
		if usual := h.LateAfter(); usual > 0 && (after == 0 || usual < after) {
			after = usual
		}
	}
	return after
}

// CallLateAfter is [Judge.LateAfter] for the self time of one call in such a request.
func (j *Judge) CallLateAfter(request, call string, isClient bool) time.Duration {
	h := j.histories.find(maphash.String(nameSeed, request))
	if h == nil {
		return 0
	}
	h.Lock()
	defer h.Unlock()
	after := h.Usual(tree.Key{Name: call}).Longest
	if after == 0 && isClient {
		return h.LongestOfAnyPeer()
	}
	return after
}
