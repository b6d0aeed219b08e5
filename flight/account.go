package flight

import (
	"unsafe"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

const (
	// maxBytes caps all requests together, and maxRequestBytes one.
	maxBytes        = 64 << 20
	maxRequestBytes = 8 << 20
	// Past highWater the oldest requests are evicted, until the total is down to lowWater. The room above
	// highWater is for requests that grow meanwhile.
	highWater = maxBytes / 8 * 7
	lowWater  = maxBytes / 4 * 3
	// minCharge is the least that a request takes from the shared count at a time.
	minCharge = 512

	// requestBytes includes the extras, and the allocator's rounding.
	requestBytes = int(unsafe.Sizeof(request{})+unsafe.Sizeof(requestExtras{})) + 64
	// leftBehindBytes is what work that has outlived its request keeps alive of that, with the map of its moves.
	leftBehindBytes = requestBytes + 384
	heldBytes       = int(unsafe.Sizeof(heldSpan{}))
	// openSpanBytes stands for an open span until it is measured.
	openSpanBytes = heldBytes + sdkspan.BareSize
	madeBytes     = int(unsafe.Sizeof(madeSpan{})) + notesBytes + sdkspan.BareSize
	chunkBytes    = int(unsafe.Sizeof(chunk{}))/256*256 + 256
	labelBytes    = int(unsafe.Sizeof(engine.Label{}))
)

// account is one request's share of the memory. The request's lock guards it.
type account struct{ used, taken, chunks int }

// charge reports whether there is room for that many more bytes, and takes it if so. It never waits.
func (r *request) charge(bytes int) bool {
	if short := r.used + bytes - r.taken; short > 0 {
		// A large request takes more at a time, and so touches the shared count less often.
		extra := short + min(max(minCharge, r.taken/8), maxRequestBytes/128)
		if r.used+bytes > maxRequestBytes || !r.take(extra, maxBytes) {
			return false
		}
	}
	r.used += bytes
	return true
}

// chargeAnyway charges for memory that is held already, even past the caps.
func (r *request) chargeAnyway(bytes int) {
	if short := r.used + bytes - r.taken; short > 0 {
		r.take(short, 1<<62)
	}
	r.used += bytes
}

// take moves bytes from the shared count, unless that would pass limit. Room is made by the
// recorder's loop, so that no request needs another's lock.
func (r *request) take(bytes int, limit int64) bool {
	total := diag.Flight.HeldBytes.Add(int64(bytes))
	if total > highWater {
		r.outlet.recorder.wakeForRoom()
	}
	if total > limit {
		diag.Flight.HeldBytes.Add(-int64(bytes))
		return false
	}
	r.taken += bytes
	return true
}

func (a *account) refund(bytes int) { a.used = max(0, a.used-bytes) }

// shrink gives back what is not in use.
func (a *account) shrink() {
	diag.Flight.HeldBytes.Add(int64(a.used - a.taken))
	a.taken = a.used
}

func (a *account) close() {
	a.used = 0
	a.shrink()
}

// resize changes what a span is charged, even past the caps.
func (r *request) resize(h *heldSpan, bytes int) {
	r.refund(h.bytes)
	r.chargeAnyway(bytes)
	h.bytes = bytes
}

// bytes returns what the entry was charged, apart from its place in the tree.
func (e *entry) bytes() (n int) {
	for h := e.held; h != nil; h = h.twin {
		n += h.bytes
	}
	if e.notes != nil {
		n += e.notes.bytes
	}
	if e.label != nil && !e.label.Listed {
		n += labelBytes + len(e.label.Text)
	}
	return n
}

// The attributes of a kept request's root that say what the caps dropped.
const (
	droppedRangesKey = attribute.Key("rangebridge.dropped_ranges")
	droppedMemoryKey = attribute.Key("rangebridge.dropped_for_memory")
)

// drops counts what the caps took from one request.
type drops struct {
	pastCapRanges, memoryRanges, calls int
	// unpublished is how many of the ranges are not yet in the process's count.
	unpublished int
}

func (d *drops) pastCap(n int) {
	d.pastCapRanges += n
	d.unpublished += n
	// The shared count is touched seldom, as a request past its cap drops a range for each new one.
	if d.unpublished >= 1024 {
		d.publish()
	}
}

func (d *drops) forMemory(n int) {
	d.memoryRanges += n
	diag.Flight.DroppedRanges.Add(uint64(n))
}

func (d *drops) lost() int { return d.memoryRanges + d.calls }

func (d *drops) publish() {
	if d.unpublished > 0 {
		diag.Flight.DroppedRanges.Add(uint64(d.unpublished))
		d.unpublished = 0
	}
}

// appendDrops adds what the caps took from the request and its followers.
func (r *request) appendDrops(list []attribute.KeyValue) []attribute.KeyValue {
	extra := r.extras()
	extra.dropped.publish()
	pastCap, forMemory := extra.dropped.pastCapRanges, extra.dropped.lost()
	for _, f := range extra.followers {
		f.mu.Lock()
		theirs := &f.extra.dropped
		theirs.publish()
		pastCap, forMemory = pastCap+theirs.pastCapRanges, forMemory+theirs.lost()
		f.mu.Unlock()
	}
	return appendCount(appendCount(list, droppedRangesKey, pastCap), droppedMemoryKey, forMemory)
}

// appendCount takes the place of an earlier count of that key, which is last if there is one.
func appendCount(list []attribute.KeyValue, key attribute.Key, n int) []attribute.KeyValue {
	if last := len(list) - 1; last >= 0 && list[last].Key == key {
		list = list[:last]
	}
	if n == 0 {
		return list
	}
	return append(list, key.Int(n))
}
