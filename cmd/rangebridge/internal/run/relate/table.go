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
	anchorBytes = int(unsafe.Sizeof(anchor{})) + 176
	// maxAncestors is how far up an open span is looked for.
	maxAncestors = 64
)

type spanKey struct {
	trace [16]byte
	span  [8]byte
}

// anchor is an unsampled span of another program. One with no span id stands for a whole trace:
// it has all the others as its children, and the cap of the sampled spans.
type anchor struct {
	// own caps the spans under it until it is kept. Then kept does, for its whole request.
	own  trace
	kept *trace
	span [8]byte
	held []outbox.Span

	parent   *anchor
	children []*anchor
	// seen says that the span was a range. open counts its open ranges, and its kept marks that are due.
	seen bool
	open int

	// entry is its place in the list that spared chooses. It is nil once the anchor has been evicted.
	entry  *list.Element
	spared bool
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

func (a *anchor) adopt(child *anchor) {
	if len(a.children) == cap(a.children) {
		a.children = slices.DeleteFunc(a.children, func(c *anchor) bool { return c.entry == nil })
		a.children = slices.Grow(a.children, len(a.children))
	}
	a.children = append(a.children, child)
}

// table holds the anchors, and accounts for every span that waits.
type table struct {
	config *Config
	counts *[Fates]int
	byKey  map[spanKey]*anchor
	// Each anchor is in one of these, least recently used first. spared has those that were
	// still active when it was their turn to go.
	recent, spared list.List
	bytes          int
	// A kept mark is acted on after the pass that follows it. By then every ring has been read
	// up to the time of the mark.
	dueNext, dueNow []*anchor
}

// heldBytes allows for the spare room in the list that holds the span.
func heldBytes(s *outbox.Span) int { return s.Footprint() + int(unsafe.Sizeof(*s)) }

// get returns an anchor, after evicting others if the table is full.
func (tb *table) get(trace [16]byte, span [8]byte) *anchor {
	for evicted := true; evicted && tb.bytes >= maxLiveWaiting; {
		evicted = tb.evictFinished() || tb.evictActive()
	}
	whole, _ := tb.use(spanKey{trace: trace})
	if span == [8]byte{} {
		return whole
	}
	a, isNew := tb.use(spanKey{trace, span})
	if isNew {
		whole.adopt(a)
		a.kept = whole.kept
	}
	return a
}

func (tb *table) use(key spanKey) (a *anchor, isNew bool) {
	if a = tb.byKey[key]; a != nil {
		tb.listOf(a).MoveToBack(a.entry)
		return a, false
	}
	a = &anchor{own: trace{id: key.trace}, span: key.span}
	a.entry, tb.byKey[key] = tb.recent.PushBack(a), a
	tb.bytes += anchorBytes
	return a, true
}

func (tb *table) listOf(a *anchor) *list.List {
	if a.spared {
		return &tb.spared
	}
	return &tb.recent
}

func oldest(l *list.List) *anchor {
	a, _ := l.Front().Value.(*anchor)
	return a
}

// evictFinished evicts an anchor whose request has ended, and reports whether it found one.
func (tb *table) evictFinished() bool {
	if tb.spared.Len() > 0 {
		// One that has just finished gets a whole turn, as its kept mark may be on the way.
		a := oldest(&tb.spared)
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

func (tb *table) requeue(a *anchor, spared bool) {
	tb.listOf(a).Remove(a.entry)
	a.spared = spared
	a.entry = tb.listOf(a).PushBack(a)
}

// evictActive gives up on the spans of an anchor that may yet be kept. It reports whether that made room.
func (tb *table) evictActive() bool {
	a, before := oldest(&tb.spared), tb.bytes
	if a.open > 0 {
		tb.counts[NoRoom] += len(tb.take(a))
	} else {
		tb.evict(a, NoRoom)
	}
	return tb.bytes < before
}

func (tb *table) evict(a *anchor, fate Fate) {
	tb.counts[fate] += len(tb.take(a))
	tb.listOf(a).Remove(a.entry)
	delete(tb.byKey, spanKey{a.own.id, a.span})
	tb.bytes -= anchorBytes
	a.entry, a.parent, a.children = nil, nil, nil
}

func (tb *table) evictAll() {
	for _, a := range tb.byKey {
		tb.evict(a, Unsampled)
	}
}

func (tb *table) hold(a *anchor, s outbox.Span) {
	a.held = append(a.held, s)
	tb.bytes += heldBytes(&s)
}

// take returns an anchor's spans, which it then no longer holds.
func (tb *table) take(a *anchor) (held []outbox.Span) {
	held, a.held = a.held, nil
	for i := range held {
		tb.bytes -= heldBytes(&held[i])
	}
	return held
}

// openRange notes an unsampled range of rangebridge's own. The caller lowers the anchor's open at its end.
func (tb *table) openRange(ids payload.IDs) *anchor {
	a := tb.get(ids.Trace, ids.Span)
	a.open++
	if ids.Borrowed || a.seen {
		return a
	}
	a.seen = true
	if ids.Parent != [8]byte{} {
		a.parent = tb.get(ids.Trace, ids.Parent)
		a.parent.adopt(a)
		if a.parent.kept != nil {
			tb.keep(a, a.parent.kept)
		}
	}
	return a
}

// markKept notes that the program has exported a span, and all beneath it, though unsampled.
func (tb *table) markKept(ids payload.IDs) {
	if ids.Valid() && !ids.Sampled {
		a := tb.get(ids.Trace, ids.Span)
		a.open++
		tb.dueNext = append(tb.dueNext, a)
	}
}

// settleKept sends what the kept marks of the pass before this one ask for. Two requests may share a
// trace, and only one be kept. If a marked span was no range, there is no telling them apart.
func (tb *table) settleKept() {
	for _, a := range tb.dueNow {
		request := &trace{id: a.own.id}
		tb.keep(a, request)
		if !a.seen {
			whole, _ := tb.use(spanKey{trace: a.own.id})
			tb.keep(whole, request)
		}
		a.open--
	}
	tb.dueNow, tb.dueNext = tb.dueNext, nil
}

// keep sends the spans under an anchor and its descendants, now and from now on, as far as the request's cap allows.
func (tb *table) keep(top *anchor, request *trace) {
	for queue := []*anchor{top}; len(queue) > 0; queue = queue[1:] {
		if a := queue[0]; a.kept == nil {
			a.kept, queue = request, append(queue, a.children...)
			tb.release(a)
		}
	}
}

func (tb *table) release(a *anchor) {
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
