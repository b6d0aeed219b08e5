package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"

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
	Event
	owner   Owner
	closed  atomic.Bool
	engine  *Engine
	tools   []*Tool
	handles [osthread.MaxTools]Handle
	shard   *looseShard
}

// looseSet is sharded so that goroutines rarely meet on a lock.
type looseSet [looseShards]looseShard

type looseShard struct {
	sync.Mutex
	open map[*looseRange]struct{}
	_    [48]byte // a cache line each
}

func (set *looseSet) start(ctx context.Context, r *Range, tools []*Tool) *looseRange {
	shard := &set[rand.N(looseShards)]
	l := &looseRange{Event: r.Event, owner: r.Owner, engine: r.engine, tools: tools, shard: shard}
	r.engine.unpinned.each(tools, func(i int, n Native) { l.handles[i] = n.Start(ctx, &l.Event) })
	shard.Lock()
	defer shard.Unlock()
	if shard.open == nil {
		shard.open = map[*looseRange]struct{}{}
	}
	if len(shard.open) < MaxLoose/looseShards {
		shard.open[l] = struct{}{}
	}
	return l
}

func (l *looseRange) end() {
	if !l.closed.CompareAndSwap(false, true) || !l.engine.Attached() {
		return
	}
	l.engine.unpinned.each(l.tools, func(i int, n Native) { n.End(l.handles[i]) })
	l.shard.Lock()
	defer l.shard.Unlock()
	delete(l.shard.open, l)
}

func (set *looseSet) snapshot() []*looseRange {
	var all []*looseRange
	for i := range set {
		set[i].Lock()
		for l := range set[i].open {
			all = append(all, l)
		}
		set[i].Unlock()
	}
	return all
}
