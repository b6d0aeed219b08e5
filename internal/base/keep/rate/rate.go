// Package rate caps how many requests are kept, and shares that fairly. It has no lock and
// reads no clock: now is an offset from a moment that the caller chooses.
//
// There is one bucket of places. A claim is granted only if it leaves a reserve in the bucket,
// and the reserve is larger the more its kind has had lately and the less slow it is. As the
// bucket refills, it so reaches the kinds that have had least, and their worst requests, first.
// Among requests that are alike it goes by the trace id, so that services choose the same traces.
package rate

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"time"
)

const (
	// PerSecond is the rate at which the bucket refills.
	PerSecond = 10
	// Burst is the size of the bucket.
	Burst = 100

	// Each kind may have snapshotBurst snapshots at once, and then one in snapshotEvery.
	snapshotBurst = 10
	snapshotEvery = time.Minute
	// snapshotReserve keeps snapshots from crowding out requests that have ended.
	snapshotReserve = 0.3 * Burst

	// memory is how long it takes for what a kind has had to count for a third.
	memory = 30 * time.Second
	// A kind that has had a claim refused within crowdedFor leaves up to crowdedReserve more.
	crowdedFor     = 10 * time.Second
	crowdedReserve = 0.2 * Burst
	// Its claims leave perHalving less for each time that their lot is half as large.
	perHalving = 0.05 * Burst
	maxKinds   = 4096
)

// Kind is a pair of rule and name.
type Kind struct {
	Rule string
	// Name is a hash.
	Name uint64
}

// Claim asks for one place.
type Claim struct {
	Kind
	Length time.Duration
	// Threshold is the percentile that the request exceeded, if that is its rule.
	Threshold time.Duration
	Snapshot  bool
	// Trace is zero if it is not known.
	Trace [16]byte
}

// Limiter grants claims. The zero Limiter is full.
type Limiter struct {
	used   float64
	asOf   time.Duration
	shares map[Kind]*share
}

// share is what one kind has had lately.
type share struct {
	asOf                  time.Duration
	asked, had, snapshots float64
	// typical is the geometric mean of the lengths that were granted, in nanoseconds.
	typical      float64
	crowdedUntil time.Duration
}

// Grant reports whether the claim gets a place.
func (l *Limiter) Grant(now time.Duration, c Claim) bool {
	if l.shares == nil {
		l.shares, l.asOf = map[Kind]*share{}, now
	}
	now = max(now, l.asOf)
	l.used, l.asOf = max(0, l.used-(now-l.asOf).Seconds()*PerSecond), now
	s, length := l.shareOf(now, c.Kind), float64(max(c.Length, 1))
	if c.Snapshot && s.snapshots+1 > snapshotBurst {
		return false
	}
	s.asked++
	if Burst-l.used-1 < max(0, max(s.reserve(now, length), c.reserve(s.had))+s.tieBreak(now, c.Trace)*min(1, s.typical/length)) {
		s.crowdedUntil = now + crowdedFor
		return false
	}
	l.used++
	s.had++
	if c.Snapshot {
		s.snapshots++
	}
	if s.typical == 0 {
		s.typical = length
	}
	s.typical *= math.Pow(length/s.typical, 1/min(s.had, 32))
	return true
}

func (l *Limiter) shareOf(now time.Duration, kind Kind) *share {
	s := l.shares[kind]
	if s == nil {
		if len(l.shares) == maxKinds { // far more than can have had a place lately
			maps.DeleteFunc(l.shares, func(_ Kind, s *share) bool { return s.had == 0 || now-s.asOf > 4*memory })
		}
		s = &share{asOf: now, crowdedUntil: now}
		if len(l.shares) < maxKinds {
			l.shares[kind] = s
		}
	}
	passed := float64(now - s.asOf)
	fade := math.Exp(-passed / float64(memory))
	s.asked, s.had = s.asked*fade, s.had*fade
	s.snapshots, s.asOf = max(0, s.snapshots-passed/float64(snapshotEvery)), now
	return s
}

// reserve lets a kind that is alone take nine tenths of the burst at once, and half in the long run.
func (s *share) reserve(now time.Duration, length float64) float64 {
	const knee = 2.5 * Burst
	reserve := 0.7 * Burst * s.had * s.had / (s.had*s.had + knee*knee)
	if now < s.crowdedUntil && s.had >= 1 {
		reserve += crowdedReserve * min(1, s.had/Burst)
	}
	// Its worst go first, but they too leave something for other kinds.
	return reserve * (1 + 2*min(1, s.typical/length)) / 3
}

// tieBreak moves the reserve of a kind that is crowded. It is 0 for the trace that is just within the
// share of its claims that the kind has had, so it does not alter that share.
func (s *share) tieBreak(now time.Duration, trace [16]byte) float64 {
	if now >= s.crowdedUntil || s.had < 1 || trace == [16]byte{} {
		return 0
	}
	most := crowdedReserve * min(1, s.had/Burst)
	return max(-most, min(most, perHalving*math.Log2(lotOf(trace)*s.asked/s.had)))
}

// lotOf spreads trace ids evenly from 0 to 1, in a way that every release must keep.
func lotOf(trace [16]byte) float64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(binary.BigEndian.Uint64(trace[:8])*odd^binary.BigEndian.Uint64(trace[8:]), odd)
	return float64((high^low)*odd) / (1 << 64)
}

// reserve is for the claims that a healthy server makes all day. The slowest 1% alone would use
// up the rate, so the nearer to its percentile a request is, the more it leaves. Snapshots leave
// more once their kind has had a few.
func (c *Claim) reserve(had float64) float64 {
	switch {
	case c.Snapshot:
		return snapshotReserve * min(1, had/snapshotBurst)
	case c.Threshold > 0:
		doublings := math.Log2(float64(c.Length) / float64(c.Threshold))
		return 0.8 * Burst / (1 + doublings*doublings)
	default:
		return 0
	}
}
