package tree

import "time"

// Flat is a copy of a request, as it is judged and blamed.
type Flat struct {
	// Ranges has the root first, and each range after its parent.
	Ranges  []Range
	Dropped []Tally
}

// Range is one row of a [Flat].
type Range struct {
	Key
	Start, End time.Duration
	// Dropped is the total length of its children that are missing.
	Dropped time.Duration
	Parent  int32
	// Open says that End is only when the copy was made.
	Open bool
	// Awaited says that its parent is known to wait for it, whichever ends first.
	Awaited bool
	// Beside is what its parent's goroutine was seen to do until it ended, and Itself what its own mostly did.
	Beside, Itself Activity
	// Spawned says that it is known to have begun on another goroutine than its parent.
	Spawned bool
	Failed  bool
}

// Activity is what looks at a goroutine have shown.
type Activity uint8

const (
	// Unknown is for no looks. Beside a child, it is also for the usual ways to wait for one.
	Unknown Activity = iota
	// Unclear is for looks that were wanted, and leave it open whether it waited for the child.
	Unclear
	// Diverted is Blocked or Occupied, but seen for only a part of the child's time.
	Diverted
	// Blocked is a wait for others. Beside a child, it is one that is seldom for a child, as for a lock.
	Blocked
	// Occupied is work, or a wait that no other goroutine ends.
	Occupied
)

// Key is what tells kinds of range apart.
type Key struct {
	Name string
	// Peer is whom a client span called.
	Peer string
}

// AppendTo copies the tree into f, with no keys, under the range at index parent. now is the end
// of the open nodes, and shift is added to every time. It calls each after every node, and stops
// if that returns false.
func (t *Tree[V]) AppendTo(f *Flat, parent int32, now, shift time.Duration, each func(Ref, *Node[V]) bool) {
	rows := make([]int32, t.last+1)
	rows[Root] = parent
	for i, n := range t.ParentsFirst {
		r := Range{Start: n.Start + shift, End: n.End + shift, Dropped: n.dropped, Parent: rows[n.parent], Open: !n.ended, Failed: n.Failed}
		if r.Open {
			r.End = max(now, n.Start) + shift
		}
		rows[i], f.Ranges = int32(len(f.Ranges)), append(f.Ranges, r)
		if !each(Ref{i, n.serial}, n) {
			return
		}
	}
	if t.removals != nil {
		f.Dropped = append(f.Dropped, t.removals.tallies...)
	}
}
