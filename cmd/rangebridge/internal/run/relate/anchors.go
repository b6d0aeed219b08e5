package relate

import (
	"container/list"
	"slices"
	"unsafe"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/base/payload"
)

const (
	// MaxWaiting caps the heap that unsampled spans and their anchors take while they wait for a Go
	// program's verdict. It includes the garbage that Go lets gather on their account.
	MaxWaiting     = 64 << 20
	maxLiveWaiting = MaxWaiting / heapgrowth.PerLiveByte

	// anchorBytes includes its entries in a list, a map and its parents.
	anchorBytes = int(unsafe.Sizeof(anchor{})) + 112
	// maxAncestors is how far up an open span is looked for.
	maxAncestors = 64
	// A trace gets a map of its spans once it has had manySpans.
	manySpans = 16
)

// anchor is an unsampled span of another program. One with no span id stands for a whole trace:
// it has all the others as its children, and the cap of the sampled spans.
type anchor struct {
	// own caps the spans under it until it is kept. Then kept does, for its whole request.
	own  trace
	kept *trace
	span [8]byte
	held []outbox.Span

	// whole is the anchor of its trace, and bySpan is that anchor's index of its children.
	whole, parent *anchor
	children      []*anchor
	bySpan        map[[8]byte]*anchor
	// seen says that the span was a range. open is above 0 while the anchor must stay: it counts its open ranges,
	// its parts and its kept marks that are due. For a whole trace, it counts the anchors of its spans.
	seen bool
	open int
	// dropped says that its program's sampler dropped the span for good. It is not kept with its request.
	dropped bool

	// entry is its place in the table's recent list or, if wasActive is set, in that list. It is nil once the
	// anchor has been evicted.
	entry     *list.Element
	wasActive bool
}

// isActive reports whether its request may yet be kept.
func (a *anchor) isActive() bool {
	for i := 0; a != nil && i < maxAncestors; a, i = a.parent, i+1 {
		if a.open > 0 {
			return true
		}
	}
	return false
}

// find returns the anchor of one of a trace's spans, or nil.
func (a *anchor) find(span [8]byte) *anchor {
	if a.bySpan == nil && len(a.children) >= manySpans {
		a.bySpan = map[[8]byte]*anchor{}
		for _, c := range a.children {
			if c.entry != nil {
				a.bySpan[c.span] = c
			}
		}
	}
	if a.bySpan != nil {
		return a.bySpan[span]
	}
	for _, c := range a.children {
		if c.span == span && c.entry != nil {
			return c
		}
	}
	return nil
}

func (a *anchor) adopt(child *anchor) {
	if len(a.children) == cap(a.children) {
		a.children = slices.DeleteFunc(a.children, func(c *anchor) bool { return c.entry == nil })
		a.children = slices.Grow(a.children, len(a.children))
	}
	a.children = append(a.children, child)
}

// anchorTable holds the anchors, and accounts for every span that waits.
type anchorTable struct {
	config *Config
	counts *[Fates]int
	traces map[[16]byte]*anchor
	// Each anchor is in one of these lists, least recently used first. wasActive has those that were still active
	// when it was their turn to be evicted.
	recent, wasActive list.List
	bytes             int
	// A kept mark is acted on after the pass that follows it. By then every ring has been read
	// up to the time of the mark.
	dueNext, dueNow []*anchor
}

// heldBytes allows for the spare room in the list that holds the span.
func heldBytes(s *outbox.Span) int { return s.Footprint() + int(unsafe.Sizeof(*s)) }

// makeRoom evicts anchors, or the spans of open ones, if the table is full.
func (tb *anchorTable) makeRoom() {
	for evicted := true; evicted && tb.bytes >= maxLiveWaiting; {
		evicted = tb.evictFinished() || tb.evictActive()
	}
}

// get returns an anchor, after making room.
func (tb *anchorTable) get(id [16]byte, span [8]byte) *anchor {
	tb.makeRoom()
	whole := tb.traces[id]
	if whole == nil {
		whole = tb.add(&anchor{own: trace{id: id}})
		tb.traces[id] = whole
	}
	a := whole
	if span != [8]byte{} {
		a = whole.find(span)
	}
	if a == nil {
		a = tb.add(&anchor{own: trace{id: id}, span: span, whole: whole, kept: whole.kept})
		whole.adopt(a)
		whole.open++
		if whole.bySpan != nil {
			whole.bySpan[span] = a
		}
	}
	tb.listOf(a).MoveToBack(a.entry)
	tb.listOf(whole).MoveToBack(whole.entry)
	return a
}

func (tb *anchorTable) add(a *anchor) *anchor {
	a.entry = tb.recent.PushBack(a)
	tb.bytes += anchorBytes
	return a
}

func (tb *anchorTable) listOf(a *anchor) *list.List {
	if a.wasActive {
		return &tb.wasActive
	}
	return &tb.recent
}

func oldest(l *list.List) *anchor {
	a, _ := l.Front().Value.(*anchor)
	return a
}

// evictFinished evicts an anchor whose request has ended, and reports whether it found one.
func (tb *anchorTable) evictFinished() bool {
	if tb.wasActive.Len() > 0 {
		// One that has just finished gets a whole turn, as its kept mark may be on the way.
		a := oldest(&tb.wasActive)
		tb.requeue(a, a.isActive())
	}
	for tb.recent.Len() > 0 {
		a := oldest(&tb.recent)
		if !a.isActive() {
			tb.evict(a, Unsampled)
			return true
		}
		tb.requeue(a, true)
	}
	return false
}

func (tb *anchorTable) requeue(a *anchor, wasActive bool) {
	tb.listOf(a).Remove(a.entry)
	a.wasActive = wasActive
	a.entry = tb.listOf(a).PushBack(a)
}

// evictActive gives up on the spans of an anchor that may yet be kept. It reports whether that made room.
func (tb *anchorTable) evictActive() bool {
	const tries = 8 // an open anchor that holds nothing has nothing to give
	for range min(tries, tb.wasActive.Len()) {
		a := oldest(&tb.wasActive)
		if a.open == 0 {
			tb.evict(a, NoRoom)
			return true
		}
		tb.requeue(a, true)
		if held := tb.take(a); len(held) > 0 {
			tb.counts[NoRoom] += len(held)
			return true
		}
	}
	return false
}

func (tb *anchorTable) evict(a *anchor, fate Fate) {
	tb.counts[fate] += len(tb.take(a))
	tb.listOf(a).Remove(a.entry)
	if a.whole == nil {
		delete(tb.traces, a.own.id)
	} else {
		delete(a.whole.bySpan, a.span)
		a.whole.open--
	}
	tb.bytes -= anchorBytes
	a.entry, a.parent, a.children = nil, nil, nil
}

func (tb *anchorTable) evictAll() {
	for _, l := range []*list.List{&tb.recent, &tb.wasActive} {
		for l.Len() > 0 {
			tb.evict(oldest(l), Unsampled)
		}
	}
}

func (tb *anchorTable) hold(a *anchor, s outbox.Span) {
	a.held = append(a.held, s)
	tb.bytes += heldBytes(&s)
}

// take returns an anchor's spans, which it then no longer holds.
func (tb *anchorTable) take(a *anchor) (held []outbox.Span) {
	held, a.held = a.held, nil
	for i := range held {
		tb.bytes -= heldBytes(&held[i])
	}
	return held
}

// openRange notes an unsampled range of rangebridge's own. The caller lowers the anchor's open at its end.
func (tb *anchorTable) openRange(ids payload.IDs, dropped bool) *anchor {
	a := tb.get(ids.Trace, ids.Span)
	a.open++
	if ids.Borrowed || a.seen {
		return a
	}
	a.seen, a.dropped = true, dropped
	if dropped {
		a.kept = nil // its whole trace may have been kept
	}
	if ids.Parent != [8]byte{} {
		a.parent = tb.get(ids.Trace, ids.Parent)
		a.parent.adopt(a)
		if a.parent.kept != nil && !dropped {
			tb.keep(a, a.parent.kept)
		}
	}
	return a
}

// markKept notes that the program has exported a span, and all beneath it, though unsampled.
func (tb *anchorTable) markKept(ids payload.IDs) {
	if ids.Valid() && !ids.Sampled {
		a := tb.get(ids.Trace, ids.Span)
		a.open++
		tb.dueNext = append(tb.dueNext, a)
	}
}

// sendKept sends what the kept marks of the pass before this one ask for. Two requests may share a
// trace, and only one be kept. If a marked span was no range, there is no telling them apart.
func (tb *anchorTable) sendKept() {
	for _, a := range tb.dueNow {
		request := &trace{id: a.own.id}
		tb.keep(a, request)
		if !a.seen {
			tb.keep(a.whole, request)
		}
		a.open--
	}
	tb.dueNow, tb.dueNext = tb.dueNext, nil
}

// keep sends the spans under an anchor and its descendants, now and from now on, as far as the request's cap allows.
// It passes over the descendants that were dropped.
func (tb *anchorTable) keep(top *anchor, request *trace) {
	for queue := []*anchor{top}; len(queue) > 0; queue = queue[1:] {
		if a := queue[0]; a.kept == nil && (a == top || !a.dropped) {
			a.kept, queue = request, append(queue, a.children...)
			tb.sendHeld(a)
		}
	}
}

func (tb *anchorTable) sendHeld(a *anchor) {
	held := tb.take(a)
	// A pushed range ends after those inside it, so only a start/end range can lose its parent here.
	over, leftOut := max(0, a.kept.spans+len(held)-tb.config.MaxSpans), map[[8]byte]bool{}
	for i, s := range held {
		if i < over {
			leftOut[s.ID] = true
			tb.counts[OverCap]++
			continue
		}
		if leftOut[s.Parent] {
			s.Parent = a.span
		}
		a.kept.spans++
		tb.counts[Sent]++
		tb.config.Send(s)
	}
}
