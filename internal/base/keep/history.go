package keep

import (
	"math/bits"
	"sync"
	"time"
)

// A length's bucket is its power of two and its next five bits, so buckets are 3% wide at most.
const (
	fractionBits = 5
	// unit is the resolution of the shortest buckets. The longest ends after 9 hours.
	unit    = time.Microsecond
	buckets = 31 << fractionBits
)

const (
	// fewestRequests is the least that any percentile is taken from.
	fewestRequests = 20
	// A history forgets half of what it knows when it has this many requests, or if that is
	// more, enough for tailRequests past the percentile.
	recentRequests = 4096
	tailRequests   = 40
	// recheckEvery is how often the threshold is found again.
	recheckEvery = 32
	// The first requests of a name are all learnt from, and then one in learnEvery.
	learnFirst = 32
	learnEvery = 16
)

// history is what is known of the recent requests of one name.
type history struct {
	mu     sync.Mutex
	seen   uint64
	counts *[buckets]float32 // nil if no rule needs it
	total  float64
	// top is the highest bucket that was ever used.
	top int
	// threshold is 0 until there are enough requests to tell.
	threshold time.Duration
	usual     usualTimes
}

// add counts a request. It returns the length that the given percentile of earlier ones did not
// exceed, or 0, and whether it is this request's turn to show what is usual.
func (h *history) add(length time.Duration, percentile float64) (threshold time.Duration, learn bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen++
	threshold, learn = h.threshold, h.seen <= learnFirst || h.seen%learnEvery == 0
	if percentile == 0 {
		return threshold, learn
	}
	if h.counts == nil {
		h.counts = new([buckets]float32)
	}
	bucket := bucketOf(length)
	h.counts[bucket]++
	h.top = max(h.top, bucket)
	h.total++

	tail := (100 - percentile) / 100
	if h.total >= max(recentRequests, tailRequests/tail) {
		for i := range h.counts {
			h.counts[i] /= 2
		}
		h.total /= 2
	}
	if h.threshold == 0 && h.total >= max(fewestRequests, 1/tail-0.5) || h.threshold > 0 && h.seen%recheckEvery == 0 {
		h.threshold = h.lengthWithTail(h.total * tail)
	}
	return threshold, learn
}

// lengthWithTail returns the end of the first bucket above which there are at most that many requests.
func (h *history) lengthWithTail(most float64) time.Duration {
	i, above := h.top, 0.0
	for ; i > 0 && above+float64(h.counts[i]) <= most; i-- {
		above += float64(h.counts[i])
	}
	return bucketStart(i + 1)
}

func bucketOf(length time.Duration) int {
	n := uint64(max(length, 0) / unit)
	shift := max(0, bits.Len64(n)-1-fractionBits)
	return min(buckets-1, shift<<fractionBits+int(n>>shift))
}

func bucketStart(i int) time.Duration {
	shift := max(0, i>>fractionBits-1)
	return time.Duration(i-shift<<fractionBits) << shift * unit
}
