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
	// MaxWaiting caps the heap that unsampled spans and their traces take while they wait for a Go
	// program's verdict. It includes the garbage that Go lets gather on their account.
	MaxWaiting     = 64 << 20
	maxLiveWaiting = MaxWaiting / heapgrowth.PerLiveByte
	// maxTraces caps the traces of other programs that are remembered.
	maxTraces = 1 << 16

	// traceBytes includes its entries in a list and a map.
	traceBytes, linkBytes = 384, 64
)

// trace is what is known of one trace.
type trace struct {
	id [16]byte
	// spans counts the ranges that have been given an id.
	spans int
	// whole says that all of it is to be sent.
	whole bool
	held  []heldSpan
	// bytes is its part of maxLiveWaiting.
	bytes int

	// The rest is for the trace of another program.

	// links holds the unsampled spans that were seen as ranges, and open counts the open ranges.
	links []link
	open  int
	// marked holds the spans that had a kept mark, and kept those and their descendants.
	marked [][8]byte
	kept   map[[8]byte]bool
	// due says that it is in the table's list of traces to settle.
	due bool
	// entry is nil once it has been evicted.
	entry *list.Element
}

type link struct{ span, parent [8]byte }

type heldSpan struct {
	span   outbox.Span
	anchor [8]byte
}

// bytes allows for the spare room in the list that holds it.
func (h *heldSpan) bytes() int { return h.span.Footprint() + int(unsafe.Sizeof(*h)) }

// wants reports whether the ranges under a span are to be sent.
func (t *trace) wants(anchor *payload.IDs) bool {
	return t.whole || anchor.Sampled || t.kept[anchor.Span]
}

// table holds the traces of other programs, and accounts for every span that waits.
type table struct {
	byID map[[16]byte]*trace
	// Each trace is in one of these, least recently used first. An active one has an open
	// range of rangebridge's own, so its request may yet be kept.
	active, idle list.List
	bytes        int
	// A kept mark is acted on after the pass that follows it. By then every ring has been read
	// up to the time of the mark.
	dueNext, dueNow []*trace
	counts          *[Fates]int
}

func (tb *table) init(counts *[Fates]int) { tb.byID, tb.counts = map[[16]byte]*trace{}, counts }

func (tb *table) listOf(t *trace) *list.List {
	if t.open > 0 {
		return &tb.active
	}
	return &tb.idle
}

// get returns a trace, after evicting others if the table is full.
func (tb *table) get(id [16]byte) *trace {
	for (!tb.hasRoom() || len(tb.byID) > maxTraces) && len(tb.byID) > 0 {
		tb.evictOldest(NoRoom)
	}
	t := tb.byID[id]
	if t != nil {
		tb.listOf(t).MoveToBack(t.entry)
		return t
	}
	t = &trace{id: id}
	t.entry, tb.byID[id] = tb.idle.PushBack(t), t
	tb.charge(t, traceBytes)
	return t
}

// hasRoom reports whether another span can wait, after evicting idle traces if need be. The
// latest is spared, since it may be the one in hand.
func (tb *table) hasRoom() bool {
	for tb.bytes >= maxLiveWaiting && tb.idle.Len() > 1 {
		tb.evictOldest(NoRoom)
	}
	return tb.bytes < maxLiveWaiting
}

func (tb *table) charge(t *trace, bytes int) {
	t.bytes += bytes
	tb.bytes += bytes
}

// evictOldest prefers an idle trace. If it must take an active one, its spans get that fate.
func (tb *table) evictOldest(ifActive Fate) {
	from, fate := &tb.idle, Unsampled
	if from.Len() == 0 {
		from, fate = &tb.active, ifActive
	}
	t, _ := from.Remove(from.Front()).(*trace)
	delete(tb.byID, t.id)
	tb.drop(t, fate)
	t.entry, t.links = nil, nil
}

func (tb *table) evictAll() {
	for len(tb.byID) > 0 {
		tb.evictOldest(Unsampled)
	}
}

func (tb *table) hold(t *trace, h heldSpan) {
	t.held = append(t.held, h)
	tb.charge(t, h.bytes())
}

// drop gives up on every span that a trace holds.
func (tb *table) drop(t *trace, fate Fate) {
	tb.counts[fate] += len(t.held)
	t.held = nil
	tb.charge(t, -t.bytes)
}

// release sends the held spans that are now wanted.
func (tb *table) release(t *trace, send func(outbox.Span)) {
	t.held = slices.DeleteFunc(t.held, func(h heldSpan) bool {
		wanted := t.whole || t.kept[h.anchor]
		if wanted {
			tb.charge(t, -h.bytes())
			send(h.span)
		}
		return wanted
	})
}

// openRange notes an unsampled range of rangebridge's own, and returns its trace for closeRange.
func (tb *table) openRange(ids payload.IDs) *trace {
	t := tb.get(ids.Trace)
	tb.addOpen(t, 1)
	if !ids.Borrowed {
		t.links = append(t.links, link{ids.Span, ids.Parent})
		tb.charge(t, linkBytes)
		if t.kept != nil {
			tb.settleLater(t)
		}
	}
	return t
}

func (tb *table) closeRange(t *trace) {
	if t.entry != nil {
		tb.addOpen(t, -1)
	}
}

func (tb *table) addOpen(t *trace, n int) {
	from := tb.listOf(t)
	t.open += n
	if to := tb.listOf(t); to != from {
		t.entry = to.PushBack(from.Remove(t.entry))
	}
}

// markKept notes that the program has exported a span, and all beneath it, though unsampled.
func (tb *table) markKept(ids payload.IDs) {
	if !ids.Valid() || ids.Sampled {
		return
	}
	t := tb.get(ids.Trace)
	t.marked = append(t.marked, ids.Span)
	tb.charge(t, linkBytes)
	tb.settleLater(t)
}

// settleLater keeps the trace active until it is settled.
func (tb *table) settleLater(t *trace) {
	if !t.due {
		t.due, tb.dueNext = true, append(tb.dueNext, t)
		tb.addOpen(t, 1)
	}
}

// settleKept sends what the kept marks of the pass before this one ask for.
func (tb *table) settleKept(send func(outbox.Span)) {
	for _, t := range tb.dueNow {
		t.due = false
		t.findKept()
		tb.release(t, send)
		tb.closeRange(t)
	}
	tb.dueNow, tb.dueNext = tb.dueNext, nil
}

// findKept follows the links down from each marked span. Two requests may share a trace, and
// only one be kept. If a marked span was no range, there is no telling them apart.
func (t *trace) findKept() {
	children, seen := map[[8]byte][][8]byte{}, map[[8]byte]bool{}
	for _, l := range t.links {
		children[l.parent], seen[l.span] = append(children[l.parent], l.span), true
	}
	t.whole = t.whole || slices.ContainsFunc(t.marked, func(span [8]byte) bool { return !seen[span] })
	t.kept = map[[8]byte]bool{}
	for queue := slices.Clone(t.marked); len(queue) > 0; queue = queue[1:] {
		if span := queue[0]; !t.kept[span] {
			t.kept[span] = true
			queue = append(queue, children[span]...)
		}
	}
}
