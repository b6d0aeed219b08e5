package importer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// bucketBits sizes the tables that stand in for a map of millions of traces. Traces
// may share a bucket, so a bucket's total is an upper bound for each of them.
const (
	bucketBits   = 18
	traceBuckets = 1 << bucketBits
)

func bucketOf(trace [16]byte) uint64 {
	const golden = 0x9e3779b97f4a7c15 // spreads ids that were counted out
	return (binary.BigEndian.Uint64(trace[:8]) ^ binary.BigEndian.Uint64(trace[8:])) * golden >> (64 - bucketBits)
}

// candidate is an event that the cap may drop.
type candidate struct{ event, anchor int32 }

// enforceCap drops the shortest events of each trace that has more than MaxSpans. It
// keeps every Go span, since others name it by its id.
func (p *Plan) enforceCap() {
	r := p.report
	byTrace := func(a, b candidate) int {
		if a.anchor == b.anchor {
			return 0
		}
		x, y := p.traceOf(a.anchor), p.traceOf(b.anchor)
		return bytes.Compare(x[:], y[:])
	}
	priority := func(i int32) time.Duration {
		if p.isRoot(i) || r.IsGoSpan(i) {
			return math.MaxInt64
		}
		return r.Events[i].Length()
	}
	candidates := p.capCandidates()
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(byTrace(a, b), cmp.Compare(priority(b.event), priority(a.event)), cmp.Compare(a.event, b.event))
	})
	for n := p.filter.MaxSpans; n < len(candidates); n++ {
		if c := candidates[n]; byTrace(candidates[n-p.filter.MaxSpans], c) == 0 && !r.IsGoSpan(c.event) {
			p.fates[c.event] = OverCap
		}
	}
}

// capCandidates returns the events of the traces that may be too large.
func (p *Plan) capCandidates() []candidate {
	counts := make([]int32, traceBuckets)
	bucket := func(i int32) uint64 { return bucketOf(p.traceOf(p.report.Anchor(i))) }
	for i := range int32(len(p.fates)) {
		if p.fates[i] == Sent {
			counts[bucket(i)]++
		}
	}
	total := 0
	for _, n := range counts {
		if int(n) > p.filter.MaxSpans {
			total += int(n)
		}
	}
	candidates := make([]candidate, 0, total)
	for i := int32(0); len(candidates) < total; i++ {
		if p.fates[i] == Sent && int(counts[bucket(i)]) > p.filter.MaxSpans {
			candidates = append(candidates, candidate{i, p.report.Anchor(i)})
		}
	}
	return candidates
}
