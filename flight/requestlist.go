package flight

import (
	"math/rand/v2"
	"sync"
)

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
