// Package history remembers what is usual for the requests of one name. It has no lock and
// reads no clock: now is an offset from a moment that the caller chooses.
package history

import (
	"cmp"
	"hash/maphash"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

const (
	// ShortestStall is above what a busy scheduler or the garbage collector costs a call.
	ShortestStall = 50 * time.Millisecond
	// A call is a stall if its self time is stallFactor times what the longest call of its kind
	// takes in all but stallTail of the requests.
	stallFactor = 4
	stallTail   = 0.05
	// Few requests are learnt from, so rarer stalls would often fill that tail by chance.
	stallMargin = 1.5

	// maxKinds caps the kinds of range that are known, and maxPeers those of them that name a peer.
	maxKinds = 256
	maxPeers = 128
	// A kind makes room for others once fewer than the share rare of requests have it. Past
	// faded its means stop falling, so that they still give the length of one call.
	rare  = 0.5 / meanOver
	faded = 0.001
	// meanOver is about how many of the requests that were learnt from make up a mean.
	meanOver = 32
	// After those, one request in learnEvery is learnt from: at most one in learnApart, and about one in learnWithin at least.
	// Learning from each would more than double the cost of a held region.
	learnEvery  = 16
	learnApart  = 10 * time.Millisecond
	learnWithin = 100 * time.Millisecond
	// calmAfter is how many requests after a very slow one teach nothing. When everything slows
	// down, the small requests that still look usual are not.
	calmAfter = 8
)

// History is what is known of the recent requests of one name.
type History struct {
	// Seen counts them. Longest is the longest ever.
	Seen    int
	Longest time.Duration
	// p99 tells which requests are usual. asked is nil if it is the percentile that was asked for.
	p99   percentile
	asked *percentile

	// The first request ended at firstAt, and the last of the early ones at earlyUntil. stragglers counts
	// those that were running by then, and took far longer.
	firstAt, earlyUntil time.Duration
	early, stragglers   int

	untilCalm int
	// The last request ended at lastAt, and the one before the last that was learnt from at learntAfter.
	lastAt, learntAfter time.Duration
	// learnt counts the requests in the means, up to meanOver.
	learnt int
	length time.Duration
	// kinds goes by a hash of the key, so that it keeps no text alive.
	kinds       map[uint64]*kind
	peers       int
	peerLongest time.Duration
}

type kind struct {
	self, calls, mostCalls float64
	// met is the share of requests that had it. The others are those with [culprit.Total]'s flags.
	met, outlived, joined, trailed float64
	longest                        percentile
	hasPeer                        bool
}

// New returns an empty history. percent is the percentile that [History.Threshold] gives, or 0.
func New(percent float64) *History {
	h := &History{p99: percentile{tail: 0.01}}
	if percent != 0 && percent != 99 {
		h.asked = &percentile{tail: (100 - percent) / 100}
	}
	return h
}

// Threshold returns the percentile, or 0 until there are enough requests to tell.
func (h *History) Threshold() time.Duration {
	p := &h.p99
	if h.asked != nil {
		p = h.asked
	}
	if float64(h.Seen) < 1/p.tail-0.5 {
		return 0
	}
	return p.value
}

// LateAfter returns the lower of the 99th percentile and the one that was asked for, or 0 if
// there are too few requests for even a rough one.
func (h *History) LateAfter() time.Duration {
	if h.asked != nil {
		return min(h.asked.value, h.p99.value)
	}
	return h.p99.value
}

// Known reports whether there have been enough requests to tell a stall.
func (h *History) Known() bool { return h.Seen >= fewest }

// Add counts a request that has ended, and reports whether it is its turn to be given to [History.Learn].
func (h *History) Add(now, length time.Duration) (learn bool) {
	h.startOverIfBiased(now, length)
	h.Seen++
	h.Longest = max(h.Longest, length)
	before := h.lastAt
	h.lastAt, learn = now, h.untilCalm == 0 && h.isTurn(before-h.learntAfter)
	h.untilCalm = max(0, h.untilCalm-1)
	if h.p99.value > 0 && length > tolerance*h.p99.value {
		h.untilCalm = calmAfter
	}
	if h.asked != nil {
		h.asked.add(now, length)
	}
	if h.p99.add(now, length) {
		h.forgetRanges()
	}
	if learn {
		h.learntAfter = before
	}
	return learn
}

// isTurn draws the requests to learn from, that long after the last. The draw must not depend on the
// request's own length, nor fall in step with a pattern, or stalls would seem more or less common.
func (h *History) isTurn(since time.Duration) bool {
	const goldenRatio = 0x9e3779b9
	draw := uint32(h.Seen) * goldenRatio / (1 << 32 / learnEvery)
	return h.learnt < meanOver || draw == 0 && since >= learnApart || draw < learnEvery/2 && since >= learnWithin/2 || since >= 2*learnWithin
}

// startOverIfBiased forgets what was learnt before the first slow requests could end. Where some
// polls answer at once and others wait, the quick ones end first, and are not what is usual.
func (h *History) startOverIfBiased(now, length time.Duration) {
	const earlyRequests, enough = 100, 3
	if h.early == 0 {
		h.firstAt = now
	}
	if h.early < earlyRequests {
		h.early, h.earlyUntil = h.early+1, now
	}
	began := now - length
	wasOvertaken := h.lastAt > began
	if !wasOvertaken || began > h.earlyUntil || length <= began-h.firstAt || h.p99.value == 0 || length <= tolerance*h.p99.value {
		return
	}
	if h.stragglers++; h.stragglers < enough {
		return
	}
	h.Seen, h.stragglers, h.untilCalm, h.p99 = 0, 0, 0, percentile{tail: h.p99.tail}
	if h.asked != nil {
		h.asked = &percentile{tail: h.asked.tail}
	}
	h.forgetRanges()
}

func (h *History) forgetRanges() {
	h.learnt, h.length, h.kinds, h.peers, h.peerLongest = 0, 0, nil, 0, 0
}

// StallOfAnyPeer returns a time past which a call to any known peer is a stall, or 0.
func (h *History) StallOfAnyPeer() time.Duration { return stallFactor * h.peerLongest }

// LongestOfAnyPeer returns the highest [culprit.Usual.Longest] among the kinds that call a peer.
func (h *History) LongestOfAnyPeer() time.Duration { return h.peerLongest }

// Length returns the mean length of the requests that were not slow, or 0.
func (h *History) Length() time.Duration { return h.length }

var seed = maphash.MakeSeed()

func hashOf(key tree.Key) uint64 {
	return maphash.String(seed, key.Name) + 3*maphash.String(seed, key.Peer)
}

func hasPeer(key tree.Key) bool { return key.Peer != "" && key.Peer != culprit.NewPeers }

// Usual returns what is known of one kind of range.
func (h *History) Usual(key tree.Key) culprit.Usual {
	k := h.kinds[hashOf(key)]
	if k == nil {
		return culprit.Usual{NewPeer: hasPeer(key), Stall: h.stallOfNewKind()}
	}
	usual := culprit.Usual{
		Self: time.Duration(k.self), Calls: k.calls, MostCalls: k.mostCalls,
		Longest: k.longest.value, Stall: cmp.Or(stallFactor*k.longest.value, h.stallOfNewKind()),
		Detached: k.outlived > k.met/4, Joined: k.joined > k.met/2, Trails: k.trailed > k.met/4*3,
		NewPeer: k.hasPeer && k.longest.value == 0,
	}
	if k.calls > 0 {
		usual.PerCall = time.Duration(k.self / k.calls)
	}
	return usual
}

// stallOfNewKind goes by the length of whole requests. It is 0 if that is not known either.
func (h *History) stallOfNewKind() time.Duration {
	if h.p99.value == 0 {
		return 0
	}
	return max(ShortestStall, stallFactor*h.p99.value)
}

// kindOf returns nil if there is no room for a new kind.
func (h *History) kindOf(key tree.Key) *kind {
	hash := hashOf(key)
	if h.kinds == nil {
		h.kinds = map[uint64]*kind{}
	}
	if h.kinds[hash] == nil && len(h.kinds) < maxKinds && (h.peers < maxPeers || !hasPeer(key)) {
		h.kinds[hash] = &kind{longest: percentile{tail: stallTail, margin: stallMargin}, hasPeer: hasPeer(key)}
		if hasPeer(key) {
			h.peers++
		}
	}
	return h.kinds[hash]
}

// addLongest saves memory: short calls share one bucket, and the others use every eighth.
func (k *kind) addLongest(now, self time.Duration) {
	k.longest.add(now, bucketStart(bucketOf(max(self, ShortestStall/stallFactor))&^7))
}

// fade counts a request of that weight as one that had no kind, and makes room for new ones.
func (h *History) fade(weight float64) {
	full, fullOfPeers := len(h.kinds) == maxKinds, h.peers == maxPeers
	h.peerLongest = 0
	for hash, k := range h.kinds {
		if k.hasPeer {
			h.peerLongest = max(h.peerLongest, k.longest.value)
		}
		switch {
		case k.met < rare && (full || fullOfPeers && k.hasPeer):
			delete(h.kinds, hash)
			if k.hasPeer {
				h.peers--
			}
		case k.met > faded:
			for _, mean := range [...]*float64{&k.self, &k.calls, &k.met, &k.outlived, &k.joined, &k.trailed} {
				*mean *= 1 - weight
			}
			k.mostCalls *= 1 - weight/meanOver
		}
	}
}

// Learn takes in the ranges of a request that has ended. slow says that a rule found it so.
func (h *History) Learn(now, length time.Duration, slow bool, totals []*culprit.Total) {
	weight := 0.0
	if !slow && (h.p99.value == 0 || length <= tolerance*h.p99.value) {
		h.learnt = min(h.learnt+1, meanOver)
		weight = 1 / float64(h.learnt)
	}
	h.length += time.Duration(weight * float64(length-h.length))
	h.fade(weight)
	for _, t := range totals {
		k := h.kindOf(t.Key)
		if k == nil {
			continue
		}
		if t.Calls > 0 {
			k.addLongest(now, t.Longest)
		}
		if weight == 0 {
			continue
		}
		k.self += weight * float64(t.Self)
		k.calls += weight * float64(t.Calls)
		k.mostCalls = max(k.mostCalls, float64(t.Calls))
		k.met += weight
		if t.Outlived {
			k.outlived += weight
		}
		if t.Joined {
			k.joined += weight
		} else if t.Trailed {
			k.trailed += weight
		}
	}
}

// LearnCall takes in one call of a request that is still running, such as a message of a stream.
// Once requests have ended, their figures for the kind are the better ones.
func (h *History) LearnCall(now time.Duration, key tree.Key, self time.Duration) {
	k := h.kindOf(key)
	if k == nil || k.mostCalls > 0 && k.longest.value > 0 {
		return
	}
	stall := stallFactor * k.longest.value
	k.addLongest(now, self)
	if k.mostCalls == 0 && (stall == 0 || self <= stall) {
		k.calls = 1
		k.self += (float64(self) - k.self) / min(k.longest.total, meanOver)
	}
}
