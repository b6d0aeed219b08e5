// Package culprit finds the range that made a request slow. It has no lock and reads no clock.
//
// Nothing says for certain whether a range waited for a child on another goroutine. Where that is in
// doubt, a request has a culprit only if it is the same either way. Until something is usual, all of a
// request's time is excess.
package culprit

import (
	"cmp"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// Usual is what is known of one kind of range in requests of one name. The zero Usual is nothing.
type Usual struct {
	// Self and Calls are means for one request, and MostCalls is a recent maximum.
	// PerCall is the mean self time of one call.
	Self, PerCall    time.Duration
	Calls, MostCalls float64
	// Longest is a self time that few requests have a call past, and Stall that past which one
	// call is a stall. They are 0 if they are not yet known.
	Longest, Stall time.Duration
	// Detached says that it often outlives its parent, which so does not wait for it. Joined says that
	// its parent mostly goes on just after it ends, and so does. Trails says that it mostly ends just after
	// its parent goes on, as a heartbeat does.
	Detached, Joined, Trails bool
	// NewPeer says that too little is known of this peer, so its calls count under [NewPeers].
	NewPeer bool
}

// NewPeers is the peer of the kind that adds up one name's calls to all new peers.
const NewPeers = "\x00"

func (u *Usual) known() bool { return u.Calls > 0 }

// Total adds up the ranges of one kind in a request. The root is a kind of its own, with the
// zero Key, as it may be renamed.
type Total struct {
	tree.Key
	// Calls, Self and Longest cover the calls that the request waited for. Longest is a self time.
	Calls         int
	Self, Longest time.Duration
	// Each says that one call did what [Usual]'s Detached, Joined and Trails describe.
	Outlived, Joined, Trailed bool

	usual Usual
	// critical is the part of Self on the critical path, which criticalCalls have a share in.
	critical      time.Duration
	criticalCalls float64
}

type stretch struct{ from, to time.Duration }

func (s stretch) length() time.Duration { return max(0, s.to-s.from) }

func (s stretch) within(outer stretch) stretch {
	from := min(max(s.from, outer.from), outer.to)
	return stretch{from, max(from, min(s.to, outer.to))}
}

// call is what is worked out for one range.
type call struct {
	// stretch is the part of the range that lies inside its parent.
	stretch
	kind *Total
	// newPeer is set if kind is that of [NewPeers]. It is learnt from, and never blamed.
	newPeer *Total
	// self is the time with no awaited child open, and gap the longest stretch of it.
	self time.Duration
	gap  stretch
	// critical is the part of self on the critical path.
	critical time.Duration
	// spawns counts the goroutines that were started on the way to it from the root.
	spawns int32
	// awaited says that the root waited for it, and onPath that it held the root up.
	awaited, onPath bool
}

// own returns the kind of its own peer, as one new peer may be waited for, and another not.
func (c *call) own() *Total { return cmp.Or(c.newPeer, c.kind) }

// Analysis is a request with its self times and its critical path.
type Analysis struct {
	// Totals has the root first.
	Totals []*Total
	flat   *tree.Flat
	ranges []tree.Range
	calls  []call
	// children has the indexes of each range's children.
	children [][]int32
	// doubted has the ranges that were taken to be waited for, and may not have been. ignored has those
	// that are taken not to have been.
	doubted, ignored map[int32]bool
}

// Analyze works out a request. It asks for what is usual once for each kind of range.
func Analyze(f *tree.Flat, usual func(tree.Key) Usual) *Analysis { return analyze(f, usual, nil) }

func analyze(f *tree.Flat, usual func(tree.Key) Usual, ignored map[int32]bool) *Analysis {
	a := &Analysis{flat: f, ranges: f.Ranges, calls: make([]call, len(f.Ranges)), children: childrenOf(f.Ranges), ignored: ignored}
	kinds := map[tree.Key]*Total{}
	kindOf := func(key tree.Key) *Total {
		if kinds[key] == nil {
			kinds[key] = &Total{Key: key, usual: usual(key)}
			a.Totals = append(a.Totals, kinds[key])
		}
		return kinds[key]
	}
	root := &f.Ranges[0]
	a.calls[0] = call{stretch: stretch{root.Start, root.End}, kind: kindOf(tree.Key{}), awaited: true, onPath: true}
	for i := 1; i < len(f.Ranges); i++ {
		c := &a.calls[i]
		c.kind = kindOf(f.Ranges[i].Key)
		if c.kind.usual.NewPeer {
			c.newPeer, c.kind = c.kind, kindOf(tree.Key{Name: c.kind.Name, Peer: NewPeers})
		}
	}

	var dropped, droppedOnPath time.Duration
	for i := range a.calls {
		c := &a.calls[i]
		if !c.awaited {
			continue
		}
		a.measure(i)
		missing := min(c.self, f.Ranges[i].Dropped)
		dropped, droppedOnPath = dropped+missing, droppedOnPath+min(missing, c.critical)
		c.self -= missing
		c.critical = max(0, c.critical-missing)
		c.kind.add(c.self, c.critical, c.onPath)
		if c.newPeer != nil {
			c.newPeer.add(c.self, 0, false)
		}
	}
	for _, sum := range f.Dropped {
		kind, onPath := kindOf(tree.Key{Name: sum.Name}), float64(droppedOnPath)/float64(max(dropped, 1))
		kind.Calls += sum.Calls
		kind.Self += sum.Self
		kind.critical += min(droppedOnPath, time.Duration(onPath*float64(sum.Self)))
		kind.criticalCalls += onPath * float64(sum.Calls)
	}
	return a
}

func (t *Total) add(self, critical time.Duration, onPath bool) {
	t.Calls++
	t.Self += self
	t.Longest = max(t.Longest, self)
	if onPath {
		t.critical += critical
		t.criticalCalls++
	}
}

// childrenOf returns the indexes of each range's children.
func childrenOf(ranges []tree.Range) [][]int32 {
	counts := make([]int32, len(ranges))
	for i := 1; i < len(ranges); i++ {
		counts[ranges[i].Parent]++
	}
	children, room := make([][]int32, len(ranges)), make([]int32, len(ranges))
	for i := range ranges {
		children[i], room = room[:0:counts[i]], room[counts[i]:]
		if i > 0 {
			children[ranges[i].Parent] = append(children[ranges[i].Parent], int32(i))
		}
	}
	return children
}

// EndedCalls yields the kind and the self time of each awaited call that ended after since.
func (a *Analysis) EndedCalls(since time.Duration, yield func(tree.Key, time.Duration)) {
	for i := range a.calls {
		if c, r := &a.calls[i], &a.ranges[i]; c.awaited && !r.Open && r.End > since {
			yield(c.kind.Key, c.self)
		}
	}
}

// OnPath reports whether the range at an index lies on the critical path.
func (a *Analysis) OnPath(i int) bool { return a.calls[i].onPath }
