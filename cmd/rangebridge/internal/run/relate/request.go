package relate

import (
	"slices"
	"time"
	"unsafe"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

const (
	// MaxRunning caps the heap that the requests take which wait for a verdict here. It includes
	// the garbage that Go lets gather on their account.
	MaxRunning     = 64 << 20
	maxLiveRunning = MaxRunning / heapgrowth.PerLiveByte
	// A request grows past smallRequest bytes only while it has less than what is free of
	// maxLiveLarge. So a few long ones cannot crowd out the rest.
	smallRequest = 16 << 10
	maxLiveLarge = maxLiveRunning * 3 / 4
	// minJudged is how many ranges a request holds to be judged by, however few may be sent.
	minJudged = 10_000
	// maxSpare caps the requests, and the chunks, that are kept for reuse.
	maxSpare = 128

	// These allow for the allocator's rounding, and for the lists that refer to them.
	requestBytes = int(unsafe.Sizeof(request{})) * 5 / 4
	chunkBytes   = int(unsafe.Sizeof(tree.Chunk[entry]{})) * 5 / 4
)

// request is an outermost range and all that is under it, until its verdict.
type request struct {
	// tree has the times of the records.
	tree  tree.Tree[entry]
	trace *trace
	// holder is the anchor of an unsampled part.
	holder *anchor
	// parent is the id of the native span above its root, or zeros.
	parent [8]byte
	// sending says that its ranges are sent as they end. isLate says that it outlived another
	// request, and isSnapshot that it is a copy.
	sending, isLate, isSnapshot bool
	// latest is the time of the last record that the program made in it.
	latest time.Duration
	watch  keep.Watch
	// overCap and noRoom count the ranges that were dropped, and would otherwise go if it is kept.
	overCap, noRoom int
	// used is its bytes, and granted its part of maxLiveRunning, which never shrinks.
	used, granted int
	// loops holds the ranges in it that have enough repeats inside them to be wrappers.
	loops []*loop
	// place is its index in requests.running.
	place int
}

// entry is a range in a request.
type entry struct {
	// details lacks the attributes while the range is open.
	details
	name string
	// open is the range until it ends.
	open *node
	loop *loop
	// id is set once the range has a place among its trace's spans.
	id [8]byte
	// sent says that its fate is counted, or is not this request's to count. unfinished says that its
	// end is not the program's. forced says that it is sent for the verdict's sake, though a flag would leave it out.
	sent, unfinished, forced bool
}

func (e *entry) bytes() int {
	if len(e.attributes) == 0 {
		return len(e.name)
	}
	return (&outbox.Span{Name: e.name, Attributes: e.attributes}).Footprint()
}

func (q *request) root() *tree.Node[entry] { return q.tree.At(tree.Root) }

// requests applies the rules to the native ranges.
type requests struct {
	config  *Config
	counts  *Counts
	anchors *anchorTable
	// explainer names the culprit of a part that judge does not keep.
	judge, explainer *keep.Judge

	// running holds the requests that have no verdict yet, and bytes is what they were granted.
	running []*request
	bytes   int
	// The end of a start/end range is read up to a pass late. So a request whose root ends with
	// a range open is judged after the pass that follows.
	dueNext, dueNow []*request
	// undecided holds the requests that have ended, and are wrappers unless their name comes again.
	undecided []*request
	// firstBegan is the earliest start of a request.
	firstBegan time.Duration
	// passBegan is when the last pass began. readTo is when the one before it did, and so every
	// record up to then has been read.
	passBegan, readTo time.Duration
	// now is the judge's time, which never goes back.
	now, lookedAt time.Duration

	judgeInput    judgeInput
	spareRequests []*request
	spareChunks   []*tree.Chunk[entry]
}

// begin puts a native range in its request, or starts one. A trace for which there is no room is not judged.
func (rs *requests) begin(n *node, name string) {
	above := n.at.above
	switch {
	case above != nil && !above.judged, above == nil && rs.bytes >= maxLiveRunning:
		return
	case above != nil:
		n.trace = above.trace
	case n.at.anchor.Valid():
		t := rs.startPart(n)
		n.trace = &t
	default:
		t := rs.config.startTrace()
		n.trace, rs.firstBegan = &t, min(rs.firstBegan, n.start)
		rs.noteRepeat(n)
	}
	n.judged = true
	for above != nil && above.request == nil {
		above = above.at.above
	}
	e := entry{details: n.details, name: name, open: n, loop: n.loop}
	e.attributes = nil
	if above == nil {
		rs.start(n.trace, e, n.start).isLate = n.at.above != nil
		return
	}
	q := above.request
	if q.tree.Len() >= max(minJudged, rs.config.MaxSpans) {
		rs.dropShortest(q, &q.overCap)
	} else if q.tree.Full() && !rs.mayGrow(q) {
		rs.dropShortest(q, &q.noRoom)
	}
	rs.add(q, above.index, e, n.start)
	rs.fit(q)
}

// start returns a new request with that root.
func (rs *requests) start(t *trace, root entry, start time.Duration) *request {
	q := takeSpare(&rs.spareRequests)
	q.trace, q.latest, q.used, q.place = t, start, requestBytes, len(rs.running)
	q.sending, rs.running = t.sampled || t.origin != startedHere, append(rs.running, q)
	if q.sending && !t.sampled {
		q.holder = rs.anchors.get(t.id, t.parent)
		q.holder.open++
	}
	q.root().Start = start
	q.set(tree.Root, root)
	rs.grant(q)
	return q
}

// add opens a range under parent, and returns its index.
func (rs *requests) add(q *request, parent int32, e entry, start time.Duration) int32 {
	if q.tree.Full() {
		q.tree.Grow(takeSpare(&rs.spareChunks))
		q.used += chunkBytes
	}
	ref, _ := q.tree.Add(parent, start)
	q.set(ref.Index, e)
	q.latest = max(q.latest, start)
	return ref.Index
}

func (q *request) set(i int32, e entry) {
	q.tree.At(i).Value = e
	q.used += e.bytes()
	if e.open != nil {
		e.open.request, e.open.index, e.open.trace = q, i, q.trace
	}
}

// end ends a range that is in a request, which then counts its fate.
func (rs *requests) end(n *node, at time.Duration) {
	q, i := n.request, n.index
	e := &q.tree.At(i).Value
	n.request, e.open, e.unclosed, e.unfinished = nil, nil, n.unclosed, n.unclosed
	q.tree.End(i, at)
	if !n.unclosed {
		q.latest = max(q.latest, at)
	}

	q.used -= e.bytes()
	if i != tree.Root && q.sending && rs.wants(q, i) && rs.admit(q, i) {
		e.attributes = n.attributes
		rs.send(q, i)
		e.attributes = nil
	} else if len(n.attributes) > 0 {
		e.attributes = slices.Clone(n.attributes)
	}
	q.used += e.bytes()

	if i == tree.Root {
		rs.rootEnded(q)
	} else {
		rs.fit(q)
	}
}

func (rs *requests) mayGrow(q *request) bool {
	return q.used < smallRequest && rs.bytes < maxLiveRunning || q.used < maxLiveLarge-rs.bytes
}

// fit grants a request what it uses, after dropping ranges if it may not grow.
func (rs *requests) fit(q *request) {
	for dropped := true; dropped && q.used > q.granted && !rs.mayGrow(q); {
		dropped = rs.dropShortest(q, &q.noRoom)
	}
	rs.grant(q)
}

func (rs *requests) grant(q *request) {
	if more := q.used - q.granted; more > 0 {
		q.granted += more
		rs.bytes += more
	}
}

// dropShortest drops the shortest ended leaf, if there is one, and adds it to count if it might have been sent.
func (rs *requests) dropShortest(q *request, count *int) bool {
	i, found := q.tree.Shortest()
	if !found {
		return false
	}
	e := &q.tree.At(i).Value
	switch {
	case e.sent:
	case !rs.wants(q, i):
		rs.counts.Fates[TooShort]++
	case q.sending:
		q.overCap++
	default:
		*count++
	}
	q.used -= e.bytes()
	q.tree.Drop(i, e.name)
	return true
}

// free forgets a request, whose ranges have all been counted or moved.
func (rs *requests) free(q *request) {
	last := len(rs.running) - 1
	rs.running[q.place], rs.running[last].place = rs.running[last], q.place
	rs.running[last], rs.running = nil, rs.running[:last]
	rs.bytes -= q.granted
	if q.holder != nil {
		q.holder.open--
	}
	q.tree.Clear(func(c *tree.Chunk[entry]) { putSpare(&rs.spareChunks, c) })
	*q = request{}
	putSpare(&rs.spareRequests, q)
}

func takeSpare[T any](spares *[]*T) *T {
	last := len(*spares) - 1
	if last < 0 {
		return new(T)
	}
	spare := (*spares)[last]
	*spares = (*spares)[:last]
	return spare
}

func putSpare[T any](spares *[]*T, spare *T) {
	if len(*spares) < maxSpare {
		*spares = append(*spares, spare)
	}
}
