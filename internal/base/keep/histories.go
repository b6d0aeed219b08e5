package keep

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/history"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

const (
	// maxHistories caps the names of requests that are remembered.
	maxHistories = 1000
	// evictAmong is how many names are compared to find one to forget.
	evictAmong = 16
	// evictStride spreads those out, as a server's routes arrive side by side. It shares no factor with maxHistories.
	evictStride = 61
)

// namedHistory is a history with the lock that guards it.
type namedHistory struct {
	sync.Mutex
	*history.History
	// name is a hash, so that no text is kept alive.
	name   uint64
	usedAt time.Duration
	// ended counts its requests, and gaveUp those of them that their caller had given up on.
	ended, gaveUp int
	forgotten     atomic.Bool
}

func (h *namedHistory) usual(key tree.Key) culprit.Usual {
	h.Lock()
	defer h.Unlock()
	return h.Usual(key)
}

// worth is high for a name that has been met often, and lately.
func (h *namedHistory) worth(now time.Duration) float64 {
	h.Lock()
	defer h.Unlock()
	return float64(min(max(h.Seen, 1), 1000)) / (1 + (now - h.usedAt).Abs().Minutes())
}

// histories finds a name's history. When it is full, a new name takes the place of a rare one,
// so a flood of names that are met once displaces only itself.
type histories struct {
	percentile float64
	byName     sync.Map
	// lately saves most requests the look-up in byName. A name may take the place of another.
	lately [64]atomic.Pointer[namedHistory]

	adding sync.Mutex
	all    []*namedHistory
	hand   int
}

var nameSeed = maphash.MakeSeed()

func (hs *histories) of(now time.Duration, name string) *namedHistory {
	hash := maphash.String(nameSeed, name)
	if h := hs.find(hash); h != nil {
		return h
	}
	hs.adding.Lock()
	defer hs.adding.Unlock()
	if h := hs.find(hash); h != nil {
		return h
	}
	h := &namedHistory{History: history.New(hs.percentile), name: hash, usedAt: now}
	if len(hs.all) < maxHistories {
		hs.all = append(hs.all, h)
	} else {
		i := hs.leastWorth(now)
		hs.byName.Delete(hs.all[i].name)
		hs.all[i].forgotten.Store(true)
		hs.all[i] = h
	}
	hs.byName.Store(hash, h)
	return h
}

func (hs *histories) find(hash uint64) *namedHistory {
	slot := &hs.lately[hash%uint64(len(hs.lately))]
	if h := slot.Load(); h != nil && h.name == hash && !h.forgotten.Load() {
		return h
	}
	stored, _ := hs.byName.Load(hash)
	h, found := stored.(*namedHistory)
	if found {
		slot.Store(h)
	}
	return h
}

// leastWorth looks at a few names, and at others the next time.
func (hs *histories) leastWorth(now time.Duration) (least int) {
	var leastWorth float64
	for n := range evictAmong {
		hs.hand = (hs.hand + evictStride) % len(hs.all)
		if worth := hs.all[hs.hand].worth(now); n == 0 || worth < leastWorth {
			least, leastWorth = hs.hand, worth
		}
	}
	return least
}
