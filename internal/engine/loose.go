package engine

import (
	"math/rand/v2"
	"sync"

	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

const (
	// MaxLoose caps the open loose ranges that are remembered for shutdown and
	// for windows. Further ones work as usual, but only their own End closes them.
	MaxLoose    = 1 << 16
	looseShards = 64
)

// looseRange is a start/end range in the tools. It is apart from its Range so
// that a span that never ends does not keep its whole context alive.
type looseRange struct {
	started
	shard *looseShard
	// The shard's lock guards these. index is its place in open, or -1.
	index  int
	closed bool
}

// started is what the tools were told of a loose range, and what they answered.
type started struct {
	Event
	listeners *listeners
	handles   [osthread.MaxTools]Handle
}

var looseRanges = sync.Pool{New: func() any { return &looseRange{} }}

// looseSet is sharded so that goroutines rarely meet on a lock.
type looseSet [looseShards]looseShard

type looseShard struct {
	sync.Mutex
	open []*looseRange
	_    [32]byte // a cache line each
}

// start opens r in the tools. Call end on the result exactly once.
func (set *looseSet) start(r *Range) *looseRange {
	e, shard := r.listeners.engine, &set[rand.N(looseShards)]
	l, _ := looseRanges.Get().(*looseRange)
	*l = looseRange{started: started{Event: r.Event, listeners: r.listeners}, shard: shard, index: -1}
	e.unpinned.each(r.listeners.tools, func(i int, n Native) { l.handles[i] = n.Start(&l.Event) })

	shard.Lock()
	// A shutdown that began just now may have looked at this shard already.
	late := e.isStopped(r.Owner, r.listeners)
	l.closed = late
	if !late && len(shard.open) < MaxLoose/looseShards {
		l.index, shard.open = len(shard.open), append(shard.open, l)
	}
	shard.Unlock()
	if late {
		l.cut()
	}
	return l
}

func (l *looseRange) end() {
	l.shard.Lock()
	wasOpen := !l.closed
	l.shard.remove(l)
	l.shard.Unlock()
	if wasOpen {
		l.endInTools()
	}
	looseRanges.Put(l)
}

// cut ends a range in the tools before its own End.
func (s *started) cut() {
	s.listeners.markCut(&s.IDs)
	s.endInTools()
}

func (s *started) endInTools() {
	if e := s.listeners.engine; e.Attached() {
		e.unpinned.each(s.listeners.tools, func(i int, n Native) { n.End(s.handles[i]) })
	}
}

// remove marks l as closed, and puts the shard's last range in its place.
func (s *looseShard) remove(l *looseRange) {
	if last := len(s.open) - 1; l.index >= 0 {
		s.open[last].index = l.index
		s.open[l.index], s.open[last] = s.open[last], nil
		s.open = s.open[:last]
	}
	l.index, l.closed = -1, true
}

// events returns a copy of each open range's description.
func (set *looseSet) events() (all []Event) {
	for i := range set {
		set[i].Lock()
		for _, l := range set[i].open {
			all = append(all, l.Event)
		}
		set[i].Unlock()
	}
	return all
}

// closeAll ends, in the tools, the open ranges of the owners that it concerns.
func (set *looseSet) closeAll(concerns func(*Owner) bool) {
	for i := range set {
		var closing []started
		shard := &set[i]
		shard.Lock()
		for at := len(shard.open) - 1; at >= 0; at-- {
			if l := shard.open[at]; concerns(l.Owner) {
				closing = append(closing, l.started)
				shard.remove(l)
			}
		}
		shard.Unlock()
		for j := range closing {
			closing[j].cut()
		}
	}
}
