package flight

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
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

// spanIndex finds every span that is held by its ids alone. So a request stays one across
// providers, HTTP hops and queues, and at the same cost however many share its trace.
var spanIndex index

// index is a hash table whose links are in the spans, so that it allocates only to grow.
type index [256]indexShard

type indexShard struct {
	sync.Mutex
	// buckets has a power of two as its length, or is nil.
	buckets []*heldSpan
	count   int
	_       [24]byte // a cache line each
}

// lock returns the shard for a key's hash, locked, and the bucket there.
func (x *index) lock(hash uint64) (s *indexShard, bucket **heldSpan) {
	s = &x[hash>>56]
	s.Lock()
	if s.count >= len(s.buckets) {
		s.grow()
	}
	return s, &s.buckets[hash&uint64(len(s.buckets)-1)]
}

func (s *indexShard) grow() {
	old := s.buckets
	s.buckets = make([]*heldSpan, max(2, 2*len(old)))
	for _, h := range old {
		for h != nil {
			bucket, next := &s.buckets[h.key.hash()&uint64(len(s.buckets)-1)], h.nextInIndex
			h.nextInIndex, *bucket = *bucket, h
			h = next
		}
	}
}

func (x *index) find(key spanKey) *heldSpan {
	s, bucket := x.lock(key.hash())
	h := *bucket
	for h != nil && (h.key.span != key.span || h.key.trace != key.trace) {
		h = h.nextInIndex
	}
	s.Unlock()
	return h
}

func (x *index) add(h *heldSpan) {
	s, bucket := x.lock(h.key.hash())
	h.nextInIndex, *bucket = *bucket, h
	s.count++
	s.Unlock()
}

func (x *index) remove(h *heldSpan) {
	s, link := x.lock(h.key.hash())
	for ; *link != nil; link = &(*link).nextInIndex {
		if *link == h {
			*link, h.nextInIndex = h.nextInIndex, nil
			s.count--
			break
		}
	}
	s.Unlock()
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

// requestList holds every request of a recorder that is not gone, in shards that goroutines seldom share.
type requestList [64]listShard

type listShard struct {
	sync.Mutex
	first *request
	_     [48]byte // a cache line each
}

// listLinks is a request's place in the list.
type listLinks struct {
	shard          *listShard
	previous, next *request
	// taken says that [requestList.takeNew] has yielded it.
	taken bool
}

func (l *requestList) add(r *request) {
	s := &l[rand.N(len(l))]
	s.Lock()
	r.links = listLinks{shard: s, next: s.first}
	if s.first != nil {
		s.first.links.previous = r
	}
	s.first = r
	s.Unlock()
}

func (*requestList) remove(r *request) {
	s := r.links.shard
	s.Lock()
	previous, next := r.links.previous, r.links.next
	if next != nil {
		next.links.previous = previous
	}
	if previous != nil {
		previous.links.next = next
	} else {
		s.first = next
	}
	r.links.previous, r.links.next = nil, nil
	s.Unlock()
}

// takeNew calls each, under a shard's lock, for requests that it has not yet, the newest first. Past
// that many, the rest are passed over for good.
func (l *requestList) takeNew(most int, each func(*request)) {
	for i, first := 0, rand.N(len(l)); i < len(l) && most > 0; i++ {
		s := &l[(first+i)%len(l)]
		s.Lock()
		for r := s.first; r != nil && !r.links.taken && most > 0; r, most = r.links.next, most-1 {
			r.links.taken = true
			each(r)
		}
		s.Unlock()
	}
}

// all yields the requests with no lock held, so some may be gone by then.
func (l *requestList) all(yield func(*request) bool) {
	var some []*request
	for i := range l {
		some = some[:0]
		l[i].Lock()
		for r := l[i].first; r != nil; r = r.links.next {
			some = append(some, r)
		}
		l[i].Unlock()
		for _, r := range some {
			if !yield(r) {
				return
			}
		}
	}
}
