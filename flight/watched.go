package flight

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/flight/internal/site"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	// No request is late before shortestLate, and no call in one that is not before shortestLateCall.
	shortestLate     = 2 * time.Millisecond
	shortestLateCall = 10 * time.Millisecond
	// maxGoroutines caps those of one request that are looked at, and maxFrames their stacks.
	maxGoroutines = 32
	maxFrames     = 128
	// rangesPerLook is how many ranges can be searched in the time of one look.
	rangesPerLook = 64
	// A wait is looked at again when it has grown by 1/backoff or, while a crowd of requests are late, by 1/crowdBackoff.
	backoff, crowdBackoff = 16, 3
	crowd                 = 8
)

// watchState is what the watchdog makes of a request.
type watchState uint8

const (
	// needsNoWatch has ended, or is left to the recorder's loop.
	needsNoWatch watchState = iota
	mayBeLateSoon
	isLate
)

// watched is a request on one of the watchdog's lists. Its times are ages of the request.
type watched struct {
	*request
	// shape is the tree's when it was last searched, which was at stillSince. The next three follow from it.
	shape      tree.Shape
	stillSince time.Duration
	targets    []target
	lateAt     time.Duration
	lateName   string
	// due is when it needs its next look, and queued says that the last found a goroutine waiting for a processor.
	due    time.Time
	queued bool
	// awaitsScan says that its next look is not worth waking for.
	awaitsScan bool
}

// target is a goroutine, and the open range that it began last.
type target struct {
	goroutine goroutine.Handle
	ref       tree.Ref
	start     time.Duration
	hasChild  bool
	// outside is the range that it is in when it is in no call: ref, unless that may have been left open.
	outside    tree.Ref
	hasOutside bool
	// calls counts its spans that may have been left open. outlived says that ref's parent has ended.
	calls    int
	outlived bool
	// last is the latest look, and pose how the goroutine stood then.
	last why.Look
	pose goroutine.Pose
}

// targets returns the request's goroutines, up to maxGoroutines, in the order in which their ranges began. The
// request is locked.
func (r *request) targets() (list []target) {
	parents, seen := map[int32]bool{}, map[goroutine.Handle]int{}
	for i, n := range r.tree.Open {
		if i != tree.Root {
			parents[n.Parent()] = true
		}
		g, ref := n.Value.goroutine, r.tree.RefOf(i)
		j, found := seen[g]
		if !found {
			j = len(list)
			seen[g], list = j, append(list, target{goroutine: g})
		}
		t := &list[j]
		if !found || ref.Serial > t.ref.Serial {
			t.ref, t.start, t.outlived = ref, n.Start, i != tree.Root && r.tree.At(n.Parent()).Ended()
		}
		if h := n.Value.held.best(); h != nil && mayBeLeftOpen(h.span) {
			t.calls++
		} else if !t.hasOutside || ref.Serial > t.outside.Serial {
			t.outside, t.hasOutside = ref, true
		}
	}
	for i := range list {
		list[i].hasChild = parents[list[i].ref.Index]
	}
	slices.SortFunc(list, func(a, b target) int { return cmp.Compare(a.ref.Serial, b.ref.Serial) })
	return list[:min(len(list), maxGoroutines)]
}

// check works out whether the request is late: as a whole, or in one call.
func (c *watched) check(w *watchdog, now time.Time) watchState {
	age := now.Sub(c.origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stage != running || c.evicted || c.rootWithheld:
		return needsNoWatch
	case age < shortestLate:
		return mayBeLateSoon
	case age < shortestLateCall && c.targets == nil && age < cmp.Or(w.judge.Load().LateAfter(c.name()), never):
		return mayBeLateSoon // as most are, which spares a search of its tree
	case c.targets != nil && c.tree.Shape() == c.shape:
	case c.tree.Len() > rangesPerLook && !w.spend(now, 0):
		c.targets = nil
		return mayBeLateSoon
	default:
		w.spend(now, c.tree.Len()/rangesPerLook)
		c.shape, c.stillSince, c.targets = c.tree.Shape(), age, c.request.targets()
		c.lateAt = c.whenLate(w.judge.Load(), age)
	}
	switch {
	case age >= c.lateAt:
		return isLate
	case !c.isOld || age-c.stillSince < tickEvery || c.lateAt-age < tickEvery:
		return mayBeLateSoon
	default:
		c.lookDue = c.lateAt - tickEvery
		return needsNoWatch
	}
}

// whenLate returns the age at which the request is late, if its ranges stay as they are.
func (c *watched) whenLate(judge *keep.Judge, age time.Duration) (at time.Duration) {
	c.lateName = c.name()
	at = judge.LateAfter(c.lateName)
	if c.caller.Left > 0 && !judge.Rules().Local() {
		at = min(cmp.Or(at, never), max(c.caller.Left, shortestLateCall))
	}
	// One that is still running long after it became late is a stream, or is hung in one call.
	if at == 0 || age > at+keep.OverdueAfter {
		at = never
	}
	for _, t := range c.targets {
		n := c.tree.At(t.ref.Index)
		since, least := t.start, shortestLateCall
		if !n.IsLeaf() { // a stream waits here for each message
			since, least = c.stillSince, max(least, age/backoff)
		}
		if since+least < at && !t.hasChild {
			at = min(at, since+max(least, callLateAfter(judge, c.lateName, t.ref, n)))
		}
	}
	return at
}

// callLateAfter returns the length at which an open range is late. It ignores the peer, as reading an open
// span's attributes would race with the program.
func callLateAfter(judge *keep.Judge, request string, ref tree.Ref, n *node) time.Duration {
	name, isClient := "", false
	switch h := n.Value.held.best(); {
	case ref.Index == tree.Root:
	case n.Value.label != nil:
		name = n.Value.name()
	case h != nil:
		name, isClient = h.span.Name(), h.span.SpanKind() == trace.SpanKindClient
	}
	return judge.CallLateAfter(request, name, isClient)
}

// look takes one round of looks, and sets when the next is due. late is how many requests are.
func (c *watched) look(w *watchdog, now time.Time, round why.Round, late int) watchState {
	var stayed time.Duration
	stayed, c.queued = c.lookAt(w, c.targets, round)
	w.spend(now, len(c.targets))
	age := now.Sub(c.origin)
	gap := max(why.LookEvery, stayed/backoff, min(age/256, scanEvery))
	if c.awaitsScan = late >= crowd && stayed > 0; c.awaitsScan {
		gap = max(gap, min(stayed/crowdBackoff, restAfter))
	}
	if c.due = now.Add(gap); gap <= restAfter {
		return isLate
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lookDue = age + gap
	return needsNoWatch
}

func (t *target) lookWith(looker *goroutine.Looker) {
	var room [maxFrames]uintptr
	seen := looker.Look(t.goroutine, room[:])
	t.pose, t.last = seen.Pose, why.Look{
		Goroutine: uint64(t.goroutine), Range: t.ref, HasChild: t.hasChild,
		Site: site.Of(seen), Queued: seen.State == goroutine.Runnable, Turn: seen.Turn,
	}
	s, isCall := t.last.Site, !t.hasOutside || t.outside != t.ref
	t.last.LeftCall = isCall && s != nil && (s.Call == why.NoCall || s.Call == why.UsingCall && (t.calls > 1 || t.outlived))
	if t.last.LeftCall && t.hasOutside {
		t.last.Range, t.last.HasChild = t.outside, true
	}
}

// lookAt adds a round of looks to the log. stayed is how long all the goroutines have been where
// they are, or 0 if that is not yet sure. Hold no lock.
func (r *request) lookAt(w *watchdog, targets []target, round why.Round) (stayed time.Duration, queued bool) {
	looker := w.looker.Load()
	if looker == nil {
		return r.age(), true // only the run queue can tell anything
	}
	var few [4]why.Look
	looks := few[:0]
	for i := range targets {
		t := &targets[i]
		if !looker.HasSlept(t.goroutine, t.pose) {
			t.lookWith(looker)
		}
		looks, queued = append(looks, t.last), queued || t.last.Queued
	}
	diag.Flight.Looks.Add(uint64(len(looks)))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stage != running {
		return 0, queued
	}
	extra, age := r.extras(), r.age()
	looks = slices.DeleteFunc(looks, func(l why.Look) bool {
		n := r.tree.Find(l.Range)
		return n == nil || n.Ended()
	})
	round.At = age
	if extra.looks.Add(round, looks); extra.looks.IsAsleep() {
		w.sleepersAt.Store(int64(r.origin.Sub(w.began) + age))
	}
	w.diversions.note(r)
	if grown := extra.looks.Bytes() - extra.looksBytes; grown > 0 {
		r.chargeAnyway(grown)
		extra.looksBytes += grown
	}
	stayed = extra.looks.Stayed(age)
	if stayed > 0 && slices.ContainsFunc(looks, func(l why.Look) bool { return l.LeftCall }) {
		w.leftCalls.add(r)
	}
	return stayed, queued
}
