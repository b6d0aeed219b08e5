package flight

import (
	"encoding/binary"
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

// hashOf spreads ids over 1<<bits places, also those that a generator merely counts up.
func hashOf(bits uint, words ...[]byte) (hash uint64) {
	for _, word := range words {
		hash = (hash ^ binary.LittleEndian.Uint64(word)) * 0x9e3779b97f4a7c15
	}
	return hash >> (64 - bits)
}

// spanIndex finds every span that is held by its ids alone. So a request stays one across
// providers, HTTP hops and queues, and at the same cost however many share its trace.
var spanIndex index

const indexBits = 14

// index is a hash table whose links are in the spans. Its buckets are made at first use,
// as the collector would otherwise scan them in every program.
type index struct {
	buckets atomic.Pointer[[1 << indexBits]bucket]
}

type bucket struct {
	sync.Mutex
	first *heldSpan
}

func (x *index) lock(key spanKey) *bucket {
	if x.buckets.Load() == nil {
		x.buckets.CompareAndSwap(nil, new([1 << indexBits]bucket))
	}
	b := &x.buckets.Load()[hashOf(indexBits, key.trace[:8], key.trace[8:], key.span[:])]
	b.Lock()
	return b
}

func (b *bucket) find(key spanKey) *heldSpan {
	h := b.first
	for h != nil && h.key != key {
		h = h.nextInIndex
	}
	return h
}

func (x *index) find(key spanKey) *heldSpan {
	b := x.lock(key)
	h := b.find(key)
	b.Unlock()
	return h
}

func (x *index) add(h *heldSpan) {
	b := x.lock(h.key)
	h.nextInIndex, b.first = b.first, h
	b.Unlock()
}

func (x *index) remove(h *heldSpan) {
	b := x.lock(h.key)
	for link := &b.first; *link != nil; link = &(*link).nextInIndex {
		if *link == h {
			*link, h.nextInIndex = h.nextInIndex, nil
			break
		}
	}
	b.Unlock()
}

// droppedSpans remembers recent spans that a sampler dropped, for when only their ids are passed on.
var droppedSpans recentSpans

const recentBits = 14

// recentSpans is a set of span ids in which a new one may take the place of an old one.
type recentSpans [1 << recentBits]atomic.Uint64

func (s *recentSpans) add(id trace.SpanID) {
	s[hashOf(recentBits, id[:])].Store(binary.LittleEndian.Uint64(id[:]))
}

func (s *recentSpans) has(id trace.SpanID) bool {
	return s[hashOf(recentBits, id[:])].Load() == binary.LittleEndian.Uint64(id[:])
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
