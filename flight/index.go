package flight

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
)

// spanKey names a span.
type spanKey struct {
	trace trace.TraceID
	span  trace.SpanID
}

func keyOf(sc trace.SpanContext) spanKey { return spanKey{sc.TraceID(), sc.SpanID()} }

// mix spreads the bits of an id, also of one that a generator merely counts up.
func mix(hash uint64, word [8]byte) uint64 {
	high, low := bits.Mul64(hash^binary.LittleEndian.Uint64(word[:]), 0x9e3779b97f4a7c15)
	return high ^ low
}

func (k *spanKey) hash() uint64 {
	return mix(mix(binary.LittleEndian.Uint64(k.trace[:8]), [8]byte(k.trace[8:])), k.span)
}

// equals is quicker than ==, which calls the runtime for a value of this size.
func (k *spanKey) equals(other *spanKey) bool { return k.span == other.span && k.trace == other.trace }

// spanIndex finds every span that is held by its ids alone. So a request stays one across
// providers, HTTP hops and queues, and at the same cost however many share its trace.
var spanIndex index

// index is a hash table whose links are in the spans, so that it allocates only to grow. Most spans come and
// go in a slot, with no lock. One that a newer span finds there moves to the slot's shard.
type index struct {
	slots  [1 << 12]atomic.Pointer[heldSpan]
	shards [1 << 8]indexShard
}

type indexShard struct {
	sync.Mutex
	// buckets has a power of two as its length, or is nil.
	buckets []*heldSpan
	count   atomic.Int64
	_       [24]byte // a cache line each
}

func (x *index) placeOf(key *spanKey) (slot *atomic.Pointer[heldSpan], s *indexShard) {
	hash := key.hash()
	return &x.slots[hash>>52], &x.shards[hash>>56]
}

// find returns the newest span with that key, or nil.
func (x *index) find(key spanKey) *heldSpan {
	slot, s := x.placeOf(&key)
	if h := slot.Load(); h != nil && h.key.equals(&key) {
		return h
	}
	if s.count.Load() == 0 {
		return nil
	}
	s.Lock()
	defer s.Unlock()
	h := *s.bucket(&key)
	for h != nil && !h.key.equals(&key) {
		h = h.nextInIndex
	}
	return h
}

func (x *index) add(h *heldSpan) {
	slot, s := x.placeOf(&h.key)
	for !slot.CompareAndSwap(nil, h) && !s.displace(slot, h) { //nolint:revive // another goroutine has changed the slot
	}
}

func (x *index) remove(h *heldSpan) {
	if slot, s := x.placeOf(&h.key); !slot.CompareAndSwap(h, nil) {
		s.Lock()
		s.unlink(h)
		s.Unlock()
	}
}

// displace tries to put h in the place of a slot's span, which can be found all the while.
func (s *indexShard) displace(slot *atomic.Pointer[heldSpan], h *heldSpan) bool {
	s.Lock()
	defer s.Unlock()
	old := slot.Load()
	if old == nil {
		return false
	}
	if int(s.count.Add(1)) > len(s.buckets) {
		s.grow()
	}
	s.link(old)
	if slot.CompareAndSwap(old, h) {
		return true
	}
	s.unlink(old)
	return false
}

func (s *indexShard) bucket(key *spanKey) **heldSpan {
	return &s.buckets[key.hash()&uint64(len(s.buckets)-1)]
}

func (s *indexShard) link(h *heldSpan) {
	bucket := s.bucket(&h.key)
	h.nextInIndex, *bucket = *bucket, h
}

func (s *indexShard) unlink(h *heldSpan) {
	if s.buckets == nil {
		return
	}
	for link := s.bucket(&h.key); *link != nil; link = &(*link).nextInIndex {
		if *link == h {
			*link, h.nextInIndex = h.nextInIndex, nil
			s.count.Add(-1)
			return
		}
	}
}

func (s *indexShard) grow() {
	old := s.buckets
	s.buckets = make([]*heldSpan, max(2, 2*len(old)))
	for _, h := range old {
		for h != nil {
			next := h.nextInIndex
			s.link(h)
			h = next
		}
	}
}

// droppedSpans remembers recent spans that a sampler dropped, for when only their ids are passed on.
var droppedSpans recentSpans

// recentSpans is a set of span ids in which a new one may take the place of an old one.
type recentSpans [1 << 14]atomic.Uint64

func (s *recentSpans) add(id trace.SpanID) {
	s[mix(0, id)%uint64(len(s))].Store(binary.LittleEndian.Uint64(id[:]))
}

func (s *recentSpans) has(id trace.SpanID) bool {
	return s[mix(0, id)%uint64(len(s))].Load() == binary.LittleEndian.Uint64(id[:])
}
