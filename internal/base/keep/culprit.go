package keep

import (
	"hash/maphash"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

const (
	// maxUsual caps the names of ranges whose usual time is known, for one name of request.
	maxUsual = 256
	// usualOver is about how many of the requests that were learnt from make up what is usual.
	usualOver = 32
)

// usualTimes is the mean self time of each name, in recent requests that were not slow.
type usualTimes struct {
	requests int
	// mean goes by a hash of the name, so that it keeps no text alive.
	mean map[uint64]time.Duration
}

var nameSeed = maphash.MakeSeed()

func (h *history) learn(times map[string]time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := &h.usual
	if u.mean == nil {
		u.mean = map[uint64]time.Duration{}
	}
	u.requests = min(u.requests+1, usualOver)
	weight := time.Duration(u.requests)
	// A name that this request lacks took no time in it, and is forgotten in the end.
	for key, mean := range u.mean {
		u.mean[key] = mean - (mean+weight-1)/weight
		if u.mean[key] == 0 {
			delete(u.mean, key)
		}
	}
	for name, self := range times {
		key := maphash.String(nameSeed, name)
		if _, known := u.mean[key]; known || len(u.mean) < maxUsual {
			u.mean[key] += self / weight
		}
	}
}

type culprit struct {
	name        string
	self, usual time.Duration
}

// culprit returns the name whose self time most exceeds what is usual. times must not be empty.
func (h *history) culprit(times map[string]time.Duration) culprit {
	h.mu.Lock()
	defer h.mu.Unlock()
	var worst culprit
	for name, self := range times {
		c := culprit{names.Clean(name), self, h.usual.mean[maphash.String(nameSeed, name)]}
		if worst.name == "" || c.self-c.usual > worst.self-worst.usual {
			worst = c
		}
	}
	return worst
}

// suspects returns the names whose excess is at least four fifths of the culprit's.
func (h *history) suspects(times map[string]time.Duration) (found []string) {
	worst := h.culprit(times)
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, self := range times {
		if self-h.usual.mean[maphash.String(nameSeed, name)] >= (worst.self-worst.usual)/5*4 {
			found = append(found, name)
		}
	}
	return found
}
