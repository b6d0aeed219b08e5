// Package culprit finds the range that made a request slow. It has no lock and reads no clock.
//
// A call that is usually waited for, and was still open when its parent ended, counts as having
// timed out. Until something is usual, all of a request's time is excess.
package culprit

import (
	"cmp"
	"slices"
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
	// Detached says that it often outlives its parent, which so does not wait for it.
	Detached bool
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
	// Outlived says that a call outlived its parent.
	Outlived bool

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

// Analysis is a request with its self times and its critical path.
type Analysis struct {
	// Totals has the root first.
	Totals []*Total
	ranges []tree.Range
	calls  []call
}

// Analyze works out a request. It asks for what is usual once for each kind of range.
func Analyze(f *tree.Flat, usual func(tree.Key) Usual) *Analysis {
	a := &Analysis{ranges: f.Ranges, calls: make([]call, len(f.Ranges))}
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
	for i, children := range childrenOf(f.Ranges) {
		c := &a.calls[i]
		if !c.awaited {
			continue
		}
		a.measure(i, children)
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

// measure finds which children a range waited for, and from them its self time.
func (a *Analysis) measure(i int, children []int32) {
	parent := &a.calls[i]
	awaited, abandoned := children[:0], []int32(nil)
	for _, j := range children {
		r, c := &a.ranges[j], &a.calls[j]
		if c.spawns = parent.spawns; r.Spawned {
			c.spawns++
		}
		outlives := !r.Awaited && outlives(r, &a.ranges[i])
		c.stretch, c.kind.Outlived = stretch{r.Start, r.End}.within(parent.stretch), c.kind.Outlived || outlives
		own := cmp.Or(c.newPeer, c.kind) // one new peer may be waited for, and another not
		own.Outlived = own.Outlived || outlives
		switch {
		case r.Ignored, own.usual.Detached && !r.Awaited:
		case !outlives:
			c.awaited, awaited = true, append(awaited, j)
		case c.kind.usual.known() && !c.kind.usual.Detached:
			abandoned = append(abandoned, j)
		}
	}
	a.findSelf(parent, awaited)
	// A child that is usually waited for, and was not this time, may have been given up on
	// after a timeout. It can explain only a time in which its parent did nothing else.
	if len(abandoned) > 0 {
		for _, j := range abandoned {
			c := &a.calls[j]
			c.stretch, c.awaited, awaited = c.within(parent.gap), true, append(awaited, j)
		}
		a.findSelf(parent, awaited)
	}
	if parent.onPath {
		a.followPath(parent, awaited)
	}
}

// outlives allows for a child that wakes its parent just before it ends.
func outlives(child, parent *tree.Range) bool {
	return !parent.Open && (child.Open || child.End-parent.End > (child.End-child.Start)/20)
}

// findSelf also sorts the children, with the last to end first.
func (a *Analysis) findSelf(parent *call, children []int32) {
	slices.SortFunc(children, func(i, j int32) int {
		return cmp.Or(cmp.Compare(a.calls[j].to, a.calls[i].to), cmp.Compare(a.calls[i].from, a.calls[j].from))
	})
	parent.self, parent.gap = 0, stretch{parent.from, parent.from}
	add := func(gap stretch) {
		parent.self += gap.length()
		if gap.length() > parent.gap.length() {
			parent.gap = gap
		}
	}
	covered := parent.to
	for _, j := range children {
		add(stretch{a.calls[j].to, covered})
		covered = min(covered, a.calls[j].from)
	}
	add(stretch{parent.from, covered})
}

// followPath goes back from a range's end. The child that ended last held it up; before that
// child began, the one that had ended last by then; and so on.
func (a *Analysis) followPath(parent *call, children []int32) {
	at := parent.to
	for _, j := range children {
		if c := &a.calls[j]; c.to-at <= c.length()/20 {
			parent.critical += stretch{c.to, at}.length()
			c.onPath, at = true, min(at, c.from)
		}
	}
	parent.critical = min(parent.self, parent.critical+at-parent.from)
}

// EndedCalls yields the kind and the self time of each awaited call that ended after since.
func (a *Analysis) EndedCalls(since time.Duration, yield func(tree.Key, time.Duration)) {
	for i := range a.calls {
		if c, r := &a.calls[i], &a.ranges[i]; c.awaited && !r.Open && r.End > since {
			yield(c.kind.Key, c.self)
		}
	}
}
