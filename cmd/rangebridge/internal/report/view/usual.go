package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/history"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// maxLearnt caps the requests of one name that are learnt from.
	maxLearnt = 200
	// leastLost is the least delay that makes a request slow. Anything shorter is the machine's noise.
	leastLost = time.Millisecond
)

// name is what like ranges share.
type name struct{ service, guard string }

func nameOf(r *profile.Range) name { return name{r.Service, r.Guard} }

// usual is what the ordinary requests of one name are like.
type usual struct {
	// count is how many there are, and median their length. Nothing else is known if there are none.
	count   int
	median  time.Duration
	history *history.History
	calls   map[name]lengths
}

type lengths struct {
	count int
	total time.Duration
}

// isOrdinary reports whether a request ended well, and was not picked for being unusual.
func isOrdinary(top *profile.Range) bool {
	rule := top.Detail.Get(keptKey)
	return !top.Clipped && !top.Is(profile.Failed) && (rule == "" || rule == keep.RuleAll || rule == keep.RuleManual)
}

// learn finds what is usual for requests of one name.
func (f *forest) learn(tops []int32) *usual {
	ordinary := slices.DeleteFunc(slices.Clone(tops), func(top int32) bool { return !isOrdinary(&f.Ranges[top]) })
	u := &usual{history: history.New(0)}
	if len(ordinary) == 0 || len(tops) == 1 {
		return u
	}
	sorted := slices.SortedFunc(slices.Values(ordinary), func(a, b int32) int { return cmp.Compare(f.Ranges[a].Length(), f.Ranges[b].Length()) })
	u.count, u.median = len(ordinary), f.Ranges[sorted[(len(sorted)-1)/2]].Length()
	ordinary = slices.DeleteFunc(ordinary, func(top int32) bool { return u.isSlow(f.Ranges[top].Length()) })
	var examples [][]node
	for n := 0; n < len(ordinary); n += 1 + len(ordinary)/maxLearnt {
		examples = append(examples, f.nodes(ordinary[n]))
	}
	u.learnFrom(examples)
	// Only now can a stall be told, and it must not count as usual.
	calm := slices.DeleteFunc(slices.Clone(examples), func(nodes []node) bool {
		_, stalled := u.analyze(nodes).FirstStall(culprit.Always)
		return stalled
	})
	if len(calm) > 0 && len(calm) < len(examples) {
		u.learnFrom(calm)
	}
	return u
}

// learnFrom forgets any earlier examples.
func (u *usual) learnFrom(examples [][]node) {
	u.history, u.calls = history.New(0), map[name]lengths{}
	for _, nodes := range examples {
		totals := u.analyze(nodes).Totals
		// A history has room for only so many kinds.
		slices.SortStableFunc(totals, func(a, b *culprit.Total) int { return cmp.Compare(b.Self, a.Self) })
		u.history.Learn(0, nodes[0].Length(), false, totals)
		for _, n := range nodes {
			sum := u.calls[nameOf(n.Range)]
			u.calls[nameOf(n.Range)] = lengths{sum.count + 1, sum.total + n.Length()}
		}
	}
}

// isSlow reports whether a request took over one and a half times as long as is usual.
func (u *usual) isSlow(length time.Duration) bool {
	return u.count > 0 && length-u.median > max(u.median/2, leastLost)
}

// length returns how long a node usually takes, or 0 if that is not known.
func (u *usual) length(n node) time.Duration {
	if n.above == profile.None {
		return u.median
	}
	sum := u.calls[nameOf(n.Range)]
	return sum.total / time.Duration(max(1, sum.count))
}

// analyze gives a request to the recorder's own analysis. Its indexes are those of the nodes.
func (u *usual) analyze(nodes []node) *culprit.Analysis {
	flat := tree.Flat{Ranges: make([]tree.Range, len(nodes))}
	for i, n := range nodes {
		above := nodes[max(0, n.above)]
		r := tree.Range{
			Key:   tree.Key{Name: n.Service + "\x00" + n.Guard, Peer: peerOf(n.Range)},
			Start: n.Start - nodes[0].Start, End: n.until - nodes[0].Start, Parent: max(0, n.above), Open: n.Clipped,
			Awaited: n.tie == byLink || above.Is(profile.Client) && beginsPart(n, above),
			Spawned: n.tie == byBackward, Failed: n.Is(profile.Failed),
		}
		if n.stray { // with no time, it cannot be blamed
			r.Start, r.End, r.Open = 0, 0, false
		}
		flat.Ranges[i] = r
	}
	return culprit.Analyze(&flat, u.history.Usual)
}

// beginsPart reports whether a node begins another process's part of the request. The spans that run sends have no kind.
func beginsPart(n, above node) bool {
	return n.Is(profile.Server) || n.Is(profile.Kept) || n.Service != above.Service
}

// selfTimes returns the time in which each node was not waiting for one under it.
func selfTimes(nodes []node) []time.Duration {
	self, covered := make([]time.Duration, len(nodes)), make([]time.Duration, len(nodes))
	for i, n := range nodes {
		self[i], covered[i] = n.Length(), n.Start
	}
	for _, n := range slices.SortedFunc(slices.Values(nodes[1:]), func(a, b node) int { return cmp.Compare(a.Start, b.Start) }) {
		if from, to := max(n.Start, covered[n.above]), min(n.until, nodes[n.above].End); from < to && n.tie.awaited() {
			self[n.above], covered[n.above] = self[n.above]-(to-from), to
		}
	}
	return self
}

// peerOf returns whom a client span called, as the recorder names it, or "".
func peerOf(r *profile.Range) string {
	if !r.Is(profile.Client) {
		return ""
	}
	return keep.PeerOf(r.Detail.Get)
}
