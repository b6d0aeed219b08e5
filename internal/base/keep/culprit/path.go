package culprit

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// measure finds which children a range waited for, and from them its self time.
func (a *Analysis) measure(i int) {
	parent := &a.calls[i]
	// Nothing asks for its children again, so their list is reused.
	awaited, abandoned, detached := a.children[i][:0], []int32(nil), []int32(nil)
	for _, j := range a.children[i] {
		r, c := &a.ranges[j], &a.calls[j]
		if c.spawns = parent.spawns; r.Spawned {
			c.spawns++
		}
		outlives := !r.Awaited && outlives(r, &a.ranges[i])
		c.stretch, c.kind.Outlived = stretch{r.Start, r.End}.within(parent.stretch), c.kind.Outlived || outlives
		c.own().Outlived = c.own().Outlived || outlives
		switch usual := &c.own().usual; {
		case a.ignored[j], !r.Awaited && wasSeenToIgnore(r, usual, outlives):
		case !r.Awaited && usual.Detached:
			detached = append(detached, j)
		case !outlives:
			c.awaited, awaited = true, append(awaited, j)
		case c.kind.usual.known() && !c.kind.usual.Detached:
			abandoned = append(abandoned, j)
		}
	}
	a.findSelf(parent, awaited)
	a.findJoins(parent, awaited)
	// These can explain only a time in which their parent did nothing else.
	if further := append(a.timedOut(i, abandoned), a.wakers(i, detached)...); len(further) > 0 {
		for _, j := range further {
			c := &a.calls[j]
			c.stretch, c.awaited, awaited = c.within(parent.gap), true, append(awaited, j)
		}
		a.findSelf(parent, awaited)
	}
	if parent.onPath {
		a.followPath(parent, awaited)
	}
}

// wasSeenToIgnore reports whether the looks show that a range's parent did not wait for it.
func wasSeenToIgnore(r *tree.Range, usual *Usual, outlives bool) bool {
	return r.Beside == tree.Occupied || r.Beside == tree.Blocked && (outlives || !usual.Joined)
}

// timedOut returns children that usually end in time, and did not. It doubts those that may not have been given up on.
func (a *Analysis) timedOut(parent int, abandoned []int32) []int32 {
	for _, j := range abandoned {
		if !a.calls[j].own().usual.Joined && !a.ranges[parent].Failed && !a.ranges[0].Failed {
			a.doubt(j)
		}
	}
	return abandoned
}

// A range surely, or perhaps, ended a wait if it ended within that part of the wait's length of its end.
const surely, perhaps = 64, 8

// wakers returns those of a range's detached children that it may have waited for in part: one that hands over a
// result and goes on, or the first to answer of several.
func (a *Analysis) wakers(parent int, detached []int32) (sure []int32) {
	above, gap := &a.ranges[parent], a.calls[parent].gap
	var possible []int32
	for _, j := range detached {
		r := &a.ranges[j]
		switch diverted := r.Beside == tree.Diverted; {
		case !diverted && a.fills(j, gap, surely):
			sure = append(sure, j)
		case a.fills(j, gap, perhaps), !diverted && above.Itself == tree.Blocked && covers(r, gap):
			possible = append(possible, j)
		}
	}
	if len(sure) > 0 {
		return sure
	}
	for _, j := range possible {
		a.doubt(j)
	}
	return possible
}

// covers reports whether a range took up most of a wait.
func covers(r *tree.Range, wait stretch) bool {
	return 2*(stretch{r.Start, r.End}).within(wait).length() > wait.length()
}

// fills reports whether a range, or one under it, took up most of a wait, and ended just before that did.
func (a *Analysis) fills(i int32, wait stretch, sureness time.Duration) bool {
	for left := []int32{i}; len(left) > 0; {
		j := left[len(left)-1]
		r := &a.ranges[j]
		if left = left[:len(left)-1]; !covers(r, wait) {
			continue
		}
		if early := wait.to - r.End; early >= 0 && early <= wait.length()/sureness && !r.Open {
			return true
		}
		left = append(left, a.children[j]...)
	}
	return false
}

// endsBy allows for a child that wakes its parent just before it ends.
func (c *call) endsBy(at time.Duration) bool { return c.to-at <= c.length()/20 }

// outlives makes the same allowance.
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
		if c := &a.calls[j]; c.endsBy(at) {
			parent.critical += stretch{c.to, at}.length()
			c.onPath, at = true, min(at, c.from)
		}
	}
	parent.critical = min(parent.self, parent.critical+at-parent.from)
}

// findJoins notes how each child's end lies to what its parent did next, and doubts those for which that
// may be chance. The children have the last to end first.
func (a *Analysis) findJoins(parent *call, children []int32) {
	// last is the one that ended last of some that ran side by side, and wentOn when the parent next did something.
	var last int32
	var wentOn time.Duration
	covered := parent.to
	for n, j := range children {
		r, c := &a.ranges[j], &a.calls[j]
		if n == 0 || c.endsBy(covered) {
			last, wentOn = j, covered
		}
		covered = min(covered, c.from)
		pause := wentOn - a.calls[last].to
		switch {
		case r.Spawned && (r.End > wentOn || n+1 < len(children) && a.endsJustAfter(j, children[n+1])):
			c.own().Trailed = true
		// One that ended before a child on another goroutine was probably gathered with it.
		case wentOn-c.to < c.length()/2, a.ranges[last].Spawned && pause < a.calls[last].length()/2:
			c.own().Joined = true
		}
		usual := &parent.kind.usual
		if r.Beside == tree.Diverted || r.Spawned && usual.known() && a.mayBeUnrelated(j, wentOn, pause-usual.PerCall) {
			a.doubt(j)
		}
	}
}

// endsJustAfter reports whether a call ended just after a sibling on their parent's goroutine did.
func (a *Analysis) endsJustAfter(i, sibling int32) bool {
	return !a.ranges[sibling].Spawned && a.calls[i].endsBy(a.calls[sibling].to)
}

// mayBeUnrelated reports whether a parent may have been late by itself, beside a child on another
// goroutine. The parent went on at wentOn, having lost that much since the child's end.
func (a *Analysis) mayBeUnrelated(child int32, wentOn, lost time.Duration) bool {
	r, c := &a.ranges[child], &a.calls[child]
	switch usual := &c.own().usual; {
	case r.Beside == tree.Blocked: // it may hold the lock, unless it is waiting too
		return lost > c.length()/surely || r.Itself == tree.Blocked
	case usual.Trails && !a.fills(child, stretch{c.from, wentOn}, surely):
		return true
	default:
		return lost > c.length()/perhaps || r.Beside == tree.Unclear && !usual.Joined
	}
}

// doubt notes that a range may not have been waited for, unless it is known to be.
func (a *Analysis) doubt(i int32) {
	if a.ranges[i].Awaited {
		return
	}
	if a.doubted == nil {
		a.doubted = map[int32]bool{}
	}
	a.doubted[i] = true
}

// eitherWay returns what find does, if it finds the same range with the doubted ones not waited for.
func (a *Analysis) eitherWay(find func(*Analysis) (Finding, bool)) (Finding, bool) {
	found, ok := find(a)
	if !ok || a.doubted == nil {
		return found, ok
	}
	usual := make(map[tree.Key]Usual, len(a.Totals))
	for _, kind := range a.Totals {
		usual[kind.Key] = kind.usual
	}
	other, ok := find(analyze(a.flat, func(key tree.Key) Usual { return usual[key] }, a.doubted))
	if !ok || other.Range != found.Range {
		return Finding{}, false
	}
	return found, true
}
