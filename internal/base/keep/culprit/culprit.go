package culprit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// Finding names the culprit.
type Finding struct {
	// Range is the index of the call that was latest.
	Range int
	// Self and Calls add up all the calls of its kind. UsualCalls is 0 if it is not known.
	Self, UsualSelf time.Duration
	Calls           int
	UsualCalls      float64
	// Late is the part of those calls that lost the time.
	Late Late
}

// Late is one call that was late by itself, or else all of its kind on the critical path.
type Late struct {
	// Gaps has the longest stretch of self time of each, by its index.
	Gaps        map[int]Gap
	Self, Usual time.Duration
}

// Gap is a stretch of a call's self time.
type Gap struct{ From, To time.Duration }

// Always is a time before any range.
const Always time.Duration = math.MinInt64

// lateBy returns how much longer than usual the call's self time was.
func (c *call) lateBy() time.Duration { return c.self - c.kind.usual.PerCall }

// stalledAt returns when the call became a stall. ok is false if it never did.
// Many short stretches between its children are a large loop, and no stall.
func (c *call) stalledAt() (at time.Duration, ok bool) {
	limit := c.kind.usual.Stall
	return c.gap.to - (c.self - limit), c.awaited && limit > 0 && c.self > limit && c.gap.length() > limit/4
}

// FirstStall returns the first moment after since at which a call became a stall.
func (a *Analysis) FirstStall(since time.Duration) (first time.Duration, found bool) {
	for i := range a.calls {
		if at, ok := a.calls[i].stalledAt(); ok && at > since && (!found || at < first) {
			first, found = at, true
		}
	}
	return first, found
}

// Stalled returns the time that the stalls after since lost, and from when to when.
func (a *Analysis) Stalled(since time.Duration) (lost, from, to time.Duration) {
	for i := range a.calls {
		c := &a.calls[i]
		if at, ok := c.stalledAt(); ok && at > since {
			if lost == 0 {
				from, to = c.gap.from, c.gap.to
			}
			lost, from, to = lost+c.lateBy(), min(from, c.gap.from), max(to, c.gap.to)
		}
	}
	return min(lost, to-from), from, to
}

// suspects adds up, by kind, the time that a request lost.
type suspects map[*Total]time.Duration

// worst returns the kind that lost at least half of all that was lost, or nil.
func (s suspects) worst(kinds []*Total) (worst *Total) {
	var all time.Duration
	for _, kind := range kinds {
		all += s[kind]
		if s[kind] > s[worst] {
			worst = kind
		}
	}
	if 2*s[worst] < all {
		return nil
	}
	return worst
}

func (a *Analysis) stalls(counts func(*call) bool) suspects {
	lost := suspects{}
	for i := range a.calls {
		if c := &a.calls[i]; counts(c) {
			lost[c.kind] += c.lateBy()
		}
	}
	return lost
}

// OfStalls returns the culprit among the stalls after since, for a request that is not slow
// as a whole. A request that is still running has no critical path yet, so all its stalls count.
func (a *Analysis) OfStalls(since time.Duration) (Finding, bool) {
	return a.eitherWay(func(a *Analysis) (Finding, bool) { return a.ofStalls(since) })
}

func (a *Analysis) ofStalls(since time.Duration) (Finding, bool) {
	counts := func(c *call) bool {
		at, ok := c.stalledAt()
		return ok && at > since && (c.onPath || a.ranges[0].Open)
	}
	return a.blame(a.stalls(counts).worst(a.Totals), counts)
}

// OfRequest returns the culprit of a slow request. usualLength is 0 if it is not known.
func (a *Analysis) OfRequest(usualLength time.Duration) (Finding, bool) {
	return a.eitherWay(func(a *Analysis) (Finding, bool) { return a.ofRequest(usualLength) })
}

func (a *Analysis) ofRequest(usualLength time.Duration) (Finding, bool) {
	lost := a.stalls(func(c *call) bool {
		_, ok := c.stalledAt()
		return ok && c.onPath
	})
	stalled := make(map[*Total]bool, len(lost))
	for _, kind := range a.Totals {
		stalled[kind] = lost[kind] > 0
		// A tenth over is within the error of the mean.
		if expected := kind.expected(); kind.critical-expected > expected/10 {
			lost[kind] = max(lost[kind], kind.critical-expected)
		}
	}
	worst, length := lost.worst(a.Totals), a.calls[0].length()
	if worst == nil {
		return Finding{}, false
	}
	// A request may be slow for being large. What it lost besides is then only noise, unless it stands out.
	standsOut := stalled[worst] || worst.critical >= 3*worst.expected() && worst.usual.known() && lost[worst] >= length/10
	if 2*lost[worst] < length-usualLength && !standsOut {
		return Finding{}, false
	}
	return a.blame(worst, func(c *call) bool { return c.onPath })
}

// expected returns the kind's time on the critical path, had its calls been as usual in length
// and no more than usual in number.
func (t *Total) expected() time.Duration {
	calls := t.criticalCalls
	if most := t.usual.MostCalls; most > 0 && float64(t.Calls) > most {
		calls *= most / float64(t.Calls)
	}
	return time.Duration(calls * float64(t.usual.PerCall))
}

// blame finds the latest call of a kind, which may be nil, among those that count.
func (a *Analysis) blame(kind *Total, counts func(*call) bool) (Finding, bool) {
	latest := -1
	for i := range a.calls {
		if c := &a.calls[i]; c.kind == kind && counts(c) && (latest < 0 || c.self > a.calls[latest].self) {
			latest = i
		}
	}
	if latest < 0 {
		return Finding{}, false
	}
	// With nothing to compare it with, a call that keeps getting on may be a healthy stream.
	if c := &a.calls[latest]; a.ranges[latest].Open && kind.usual.MostCalls == 0 && c.gap.length() < c.self/2 {
		return Finding{}, false
	}
	// A call that is late by itself may only have waited. One of a crowd of usual calls has not.
	if c := &a.calls[latest]; c.lateBy() > c.self/2 {
		if latest = a.awaitedBy(latest); latest < 0 {
			return Finding{}, false
		}
	}
	kind = a.calls[latest].kind
	found := Finding{Range: latest, Self: kind.Self, Calls: kind.Calls, UsualSelf: kind.usual.Self, UsualCalls: kind.usual.Calls}
	found.Late = a.lateCalls(latest)
	// Only the length of a call is known if no request has ended yet, or if new peers are rare.
	if kind.usual.MostCalls == 0 || kind.Peer == NewPeers && kind.usual.Calls < 0.5 {
		found.UsualSelf, found.UsualCalls = kind.usual.PerCall*time.Duration(kind.Calls), 0
	}
	return found, true
}

func (a *Analysis) lateCalls(latest int) Late {
	one := &a.calls[latest]
	if !one.onPath || 2*one.lateBy() >= one.kind.critical-one.kind.expected() {
		return Late{map[int]Gap{latest: {one.gap.from, one.gap.to}}, one.self, one.kind.usual.PerCall}
	}
	all := Late{Gaps: map[int]Gap{}, Usual: one.kind.expected()}
	for i := range a.calls {
		if c := &a.calls[i]; c.kind == one.kind && c.onPath {
			all.Gaps[i], all.Self = Gap{c.gap.from, c.gap.to}, all.Self+c.self
		}
	}
	return all
}

// lateGroup is the calls of one kind that were late with another.
type lateGroup struct {
	latest int
	// over is when the last of them stopped being late.
	over time.Duration
}

// awaitedBy returns the call that a late one waited for, which may be itself, or -1 if that cannot
// be told. Of the kinds that were late together, it is the one that was over first: nobody stops
// waiting before then. But a range often ends a little after it has woken others, so between
// kinds that were over at about the same time, or are still open, the looks or the tree must tell.
func (a *Analysis) awaitedBy(late int) int {
	groups := a.lateWith(late)
	first := slices.MinFunc(groups, func(g, h lateGroup) int { return cmp.Compare(g.over, h.over) }).over
	groups = slices.DeleteFunc(groups, func(g lateGroup) bool { return g.over-first > a.calls[late].lateBy()/20 })
	const mostCompared = 8 // with more, none stands out
	switch {
	case len(groups) == 1:
		return groups[0].latest
	case len(groups) > mostCompared:
		return -1
	}
	did := func(g lateGroup) tree.Activity { return a.ranges[g.latest].Itself }
	// A goroutine's looks go to its latest range, so an earlier one may have none.
	unseen := slices.ContainsFunc(groups, func(g lateGroup) bool { return did(g) == tree.Unknown && a.ranges[g.latest].Spawned })
	if busy, ok := only(groups, func(g lateGroup) bool { return did(g) == tree.Occupied }); ok && !unseen {
		return busy
	}
	if holder, ok := only(groups, func(g lateGroup) bool { return a.hasGonePast(g.latest, groups) }); ok {
		return holder
	}
	// A kind that is new may always take that long.
	isNew := func(g lateGroup) bool { return !a.calls[g.latest].kind.usual.known() }
	if known := slices.DeleteFunc(slices.Clone(groups), isNew); len(known) > 0 {
		groups = known
	}
	// A goroutine waits for those that it started.
	spawns := func(g lateGroup) int32 { return a.calls[g.latest].spawns }
	most := spawns(slices.MaxFunc(groups, func(g, h lateGroup) int { return cmp.Compare(spawns(g), spawns(h)) }))
	started, _ := only(groups, func(g lateGroup) bool { return spawns(g) == most })
	return started
}

// only returns the latest call of the one group that matches, or -1.
func only(groups []lateGroup, matches func(lateGroup) bool) (latest int, ok bool) {
	i := slices.IndexFunc(groups, matches)
	if i < 0 || slices.ContainsFunc(groups[i+1:], matches) {
		return -1, false
	}
	return groups[i].latest, true
}

func (a *Analysis) lateWith(late int) (groups []lateGroup) {
	places := map[*Total]int{}
	for i := range a.calls {
		c := &a.calls[i]
		if i != late && !c.wasLateWith(&a.calls[late], a.ranges[late].Itself) {
			continue
		}
		if _, seen := places[c.kind]; !seen {
			places[c.kind], groups = len(groups), append(groups, lateGroup{i, c.gap.to})
		}
		g := &groups[places[c.kind]]
		if i == late || g.latest != late && c.self > a.calls[g.latest].self {
			g.latest = i
		}
		g.over = max(g.over, c.gap.to)
	}
	return groups
}

// hasGonePast reports whether a call comes straight after, or lies inside, one of a kind that is
// late elsewhere. It then got past the place where those wait, as the holder of a lock did.
func (a *Analysis) hasGonePast(i int, groups []lateGroup) bool {
	c, parent := &a.calls[i], a.ranges[i].Parent
	isLate := func(kind *Total) bool {
		return kind != c.kind && slices.ContainsFunc(groups, func(g lateGroup) bool { return a.calls[g.latest].kind == kind })
	}
	previous := -1
	for j := 1; j < len(a.calls); j++ {
		if s := &a.calls[j]; j != i && a.ranges[j].Parent == parent && s.awaited && s.to <= c.from && (previous < 0 || s.to > a.calls[previous].to) {
			previous = j
		}
	}
	return i > 0 && isLate(a.calls[parent].kind) || previous > 0 && isLate(a.calls[previous].kind)
}

// wasLateWith reports whether c lost nearly as much time as late did, and at the same time. did is
// what late was seen to do.
func (c *call) wasLateWith(late *call, did tree.Activity) bool {
	share := 0.7
	switch {
	case !c.kind.usual.known():
		share = 0.95 // it may always take that long
	case did == tree.Blocked:
		share = 0.5 // it may have waited for several in turn
	}
	return c.awaited && float64(min(c.lateBy(), c.gap.within(late.gap).length())) >= share*float64(late.lateBy())
}
