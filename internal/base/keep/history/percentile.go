package history

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// fewest is the least number of lengths that any percentile is taken from.
	fewest = 20
	// A percentile forgets half of what it knows when it has this many lengths, or if that is more,
	// enough for tailLengths past it. With few, it does so every halveEvery.
	recentLengths = 4096
	tailLengths   = 40
	halveEvery    = 10 * time.Minute

	// A rise of up to tolerance times is followed at once, but only once in driftEvery.
	tolerance  = 2
	driftEvery = 10 * time.Minute
	// holdFor is how long a greater rise lasts before it is usual.
	holdFor = 15 * time.Minute
	// quietRun is the least number of lengths in a row, all well under the percentile, that brings it down.
	quietRun = 300
)

// percentile is the length that a share of recent ones did not exceed. It rises slowly and falls fast.
type percentile struct {
	// tail is the share that lies above it.
	tail float64
	// margin is by how many standard deviations the count above it may exceed that share.
	margin float64
	// value is 0 until there are enough lengths. measured is what it would be if it never held back.
	value, measured time.Duration

	buckets  []bucket // by index
	total    float64
	halvedAt time.Duration
	// added counts the lengths since the start, or since the last fall.
	added int

	// base is the value that rises are measured from. It was set, or if holding is set was
	// exceeded, at since.
	base, since time.Duration
	holding     bool
	// exceeded has a bit for each of the last lengths, the newest lowest, that is set if that exceeded value.
	exceeded uint64
	// quiet counts the current run of lengths that were well under measured, and longestQuiet is the
	// maximum of its later part.
	quiet        int
	longestQuiet time.Duration
	// excused counts the lengths in that run that were not, which only the first fall allows.
	excused   int
	hasFallen bool
}

type bucket struct {
	index int32
	count float32
}

// add counts a length, and reports whether the value has moved to a new level.
func (p *percentile) add(now, length time.Duration) (newLevel bool) {
	p.count(now, length)
	if p.exceeded <<= 1; p.value > 0 && length > p.value {
		p.exceeded |= 1
	}
	if p.endsQuietRun(length) {
		before := p.value
		p.forgetAbove(p.longestQuiet)
		p.settle(now, p.measure())
		return p.value < before/3*2
	}
	if p.total < fewest || !p.isYoung() && p.added%16 != 0 {
		return false
	}
	return p.follow(now, p.measure())
}

func (p *percentile) count(now, length time.Duration) {
	index := bucketOf(length)
	i, found := slices.BinarySearchFunc(p.buckets, index, func(b bucket, index int32) int { return int(b.index - index) })
	if !found {
		p.buckets = slices.Insert(p.buckets, i, bucket{index: index})
	}
	p.buckets[i].count++
	p.total++
	p.added++
	if p.total >= max(recentLengths, tailLengths/p.tail) || now-p.halvedAt > halveEvery && p.total >= max(2*fewest, 4/p.tail) {
		p.halvedAt = now
		p.scale(0.5)
	}
}

func (p *percentile) scale(by float64) {
	p.total = 0
	for i := range p.buckets {
		p.buckets[i].count *= float32(by)
		p.total += float64(p.buckets[i].count)
	}
	p.buckets = slices.DeleteFunc(p.buckets, func(b bucket) bool { return b.count < 0.01 })
}

// measure returns the end of the first bucket that has no more than the tail above it. Two
// lengths may always be above, so that a cold start or a stall among the first does not set it.
func (p *percentile) measure() time.Duration {
	expected := p.total * p.tail
	i, room := len(p.buckets)-1, max(2, expected+p.margin*math.Sqrt(expected))
	for ; i > 0 && float64(p.buckets[i].count) <= room; i-- {
		room -= float64(p.buckets[i].count)
	}
	p.measured = bucketStart(p.buckets[i].index + 1)
	return p.measured
}

// isYoung reports whether too little of the tail has been seen to be sure of it.
func (p *percentile) isYoung() bool { return float64(p.added)*p.tail < tailLengths }

// isScattered reports whether the lengths that exceeded the value came one by one, and not as in a
// slowdown. Once that was feared, it takes several.
func (p *percentile) isScattered() bool {
	if bits.OnesCount8(uint8(p.exceeded)) >= 3 {
		return false
	}
	runs := bits.OnesCount64(p.exceeded &^ (p.exceeded << 1))
	return !p.holding || runs >= 6 && bits.OnesCount64(p.exceeded) <= 24
}

func (p *percentile) follow(now, measured time.Duration) (newLevel bool) {
	within := measured <= tolerance*p.base
	switch {
	case p.base == 0, measured <= p.base:
		p.settle(now, measured)
	case p.isYoung() && p.isScattered(): // more of the tail has shown itself
		p.settle(now, measured)
	case within && !p.holding && now-p.since > driftEvery:
		p.settle(now, measured)
	case within:
		p.value, p.holding = measured, false
	case !p.holding:
		p.value, p.since, p.holding = p.base, now, true
	case now-p.since > holdFor:
		p.settle(now, measured)
		return true
	}
	return false
}

func (p *percentile) settle(now, value time.Duration) {
	p.value, p.base, p.since, p.holding = value, value, now, false
}

// endsQuietRun reports whether, with this length, enough in a row have been well under the percentile.
func (p *percentile) endsQuietRun(length time.Duration) bool {
	if length >= p.measured/3*2 {
		// Stalls now and then must not keep a cold start in place.
		if p.excused++; p.excused > quietRun/100 || p.hasFallen || !p.isYoung() {
			p.quiet, p.longestQuiet, p.excused = 0, 0, 0
		}
		return false
	}
	p.quiet++
	if p.quiet > quietRun/3 { // a run may begin with the last of the slow ones
		p.longestQuiet = max(p.longestQuiet, length)
	}
	return float64(p.quiet) >= max(quietRun, 3/p.tail)
}

// forgetAbove makes the history that of the quiet run.
func (p *percentile) forgetAbove(length time.Duration) {
	p.buckets = slices.DeleteFunc(p.buckets, func(b bucket) bool { return b.index > bucketOf(length) })
	p.scale(1)
	p.scale(min(1, float64(p.quiet)/p.total))
	p.added, p.quiet, p.longestQuiet, p.hasFallen = 0, 0, 0, true
}

// A length's bucket is its power of two and its next five bits, so buckets are 3% wide at most.
const (
	fractionBits = 5
	// unit is the width of the shortest buckets.
	unit = time.Microsecond
	// longest keeps the end of the last bucket, and any multiple of it that is used, from overflowing.
	longest = 365 * 24 * time.Hour
)

func bucketOf(length time.Duration) int32 {
	n := uint64(min(max(length, 0), longest) / unit)
	shift := max(0, bits.Len64(n)-1-fractionBits)
	return int32(shift<<fractionBits + int(n>>shift))
}

func bucketStart(i int32) time.Duration {
	shift := max(0, i>>fractionBits-1)
	return time.Duration(i-shift<<fractionBits) << shift * unit
}
