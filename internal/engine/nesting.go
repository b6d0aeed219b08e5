package engine

import (
	"math/bits"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	// MaxRegionDepth caps a goroutine's open regions, so that missing Ends cannot grow for ever.
	MaxRegionDepth = 1024

	// The table has room for about 40,000 goroutines that are inside a region at once.
	bucketBits  = 14
	bucketSize  = 8
	pageBuckets = 32
)

// openRegions belongs to the process and not to an engine, as the goroutines do.
var openRegions nestTable

// nestTable finds a goroutine's open regions, with no lock and no allocation. A
// goroutine holds a nest while it has one open, and a bucket's first nest for good. If its
// bucket is full, or goroutines cannot be told apart, its regions are siblings.
//
// Its pages are made at first use, as the collector would otherwise scan them in every program.
type nestTable [1 << bucketBits / pageBuckets]atomic.Pointer[[pageBuckets]nestBucket]

type nestBucket struct {
	// everTaken has a bit for each nest that was ever taken. Usually only the first was, and a search stops there.
	everTaken atomic.Uint32
	nests     [bucketSize]nest
}

// bucketOf returns nil if the bucket has never been used.
func (t *nestTable) bucketOf(id goroutine.ID) *nestBucket {
	i := id.Hash(bucketBits)
	if page := t[i/pageBuckets].Load(); page != nil {
		return &page[i%pageBuckets]
	}
	return nil
}

// makeBucket returns nil for [goroutine.Unknown], which so never has a bucket.
func (t *nestTable) makeBucket(id goroutine.ID) *nestBucket {
	if id != goroutine.Unknown {
		t[id.Hash(bucketBits)/pageBuckets].CompareAndSwap(nil, new([pageBuckets]nestBucket))
	}
	return t.bucketOf(id)
}

// nest is one goroutine's open regions. Only the holder touches the frames.
type nest struct {
	holder atomic.Uintptr
	// serial is the holder's. A goroutine that exits inside a region leaves its nest to the next with its ID.
	serial goroutine.Serial
	top    *frame
	// spare is the last frame that ended, so that a loop of regions need not use the pool.
	spare *frame
	// isFirst says that it is never given up, which spares most goroutines two atomic writes a region.
	isFirst bool
}

// publish follows each use of a nest that stays held. The scheduler orders that use before
// those of the next goroutine with the holder's ID, but the race detector must be shown.
func (n *nest) publish() {
	if raceDetector {
		n.holder.Add(0)
	}
}

// find returns the nest that id holds, or nil. b may be nil.
func (b *nestBucket) find(id goroutine.ID) *nest {
	if b != nil {
		for i := range bits.Len32(b.everTaken.Load()) {
			if goroutine.ID(b.nests[i].holder.Load()) == id {
				return &b.nests[i]
			}
		}
	}
	return nil
}

// take gives id a free nest, or returns nil. b may be nil.
func (b *nestBucket) take(id goroutine.ID) *nest {
	for i := 0; b != nil && i < bucketSize; i++ {
		if !b.nests[i].holder.CompareAndSwap(uintptr(goroutine.Unknown), uintptr(id)) {
			continue
		}
		if b.everTaken.Load()&(1<<i) == 0 {
			b.everTaken.Or(1 << i)
		}
		b.nests[i].isFirst = i == 0
		return &b.nests[i]
	}
	return nil
}

// current returns the nest that the calling goroutine's ID holds, or nil.
func (t *nestTable) current() *nest {
	id := goroutine.Current()
	return t.bucketOf(id).find(id)
}

// around returns the calling goroutine's innermost open region whose context has that
// range and span, or nil. A region of another request is never returned.
func (t *nestTable) around(in *Range, span [8]byte) (f *frame) {
	held := t.current()
	if held == nil {
		return nil
	}
	if held.serial == goroutine.CurrentSerial() {
		f = held.around(in.id(), span)
	}
	held.publish()
	return f
}

// under returns the calling goroutine's innermost open region whose context has that span, or nil.
func (t *nestTable) under(span [8]byte) (f *frame) {
	held := t.current()
	if held == nil {
		return nil
	}
	if held.serial == goroutine.CurrentSerial() {
		f = held.top
	}
	for f != nil && (f.IDs.Span != span || f.Ended()) {
		f = f.below
	}
	held.publish()
	return f
}

func (n *nest) around(in rangeID, span [8]byte) *frame {
	for f := n.top; f != nil; f = f.below {
		if f.in == in && f.IDs.Span == span && !f.Ended() {
			return f
		}
	}
	return nil
}

// hold returns the nest of the calling goroutine, which takes one if it has none. It returns
// nil if none is free. Push a frame on the result.
func (t *nestTable) hold(serial goroutine.Serial) *nest {
	id := goroutine.Current()
	bucket := t.bucketOf(id)
	if bucket == nil {
		bucket = t.makeBucket(id)
	}
	n := bucket.find(id)
	switch {
	case n == nil:
		n = bucket.take(id)
	case n.serial == serial:
		n.dropEnded()
	default:
		n.top = nil // those regions are a dead goroutine's, and can still be ended
	}
	if n != nil {
		n.serial = serial
	}
	return n
}

// push adds f, and returns the region that it is in, or nil.
func (n *nest) push(f *frame) (around *frame) {
	around = n.around(f.in, f.IDs.Span)
	f.below, f.depth = n.top, 0
	if n.top != nil {
		f.depth = n.top.depth + 1
	}
	if f.depth == MaxRegionDepth {
		n.forget()
		f.below, f.depth = nil, 0
		f.listeners.engine.misused(&f.listeners.engine.regionsTooDeep, &f.Range,
			"is a region nested too deep, so later ones may get the wrong parent; is an End missing?")
	}
	n.top = f
	n.publish()
	return around
}

// forget takes every frame out of the nest. Each still ends as usual.
func (n *nest) forget() {
	for n.top != nil {
		f := n.top
		n.top, f.nest, f.below = f.below, nil, nil
	}
}

func (n *nest) dropEnded() {
	for n.top != nil && n.top.Ended() {
		f := n.top
		n.top = f.below
		if !f.reusable() {
			continue
		}
		f.reset()
		if n.spare == nil && f.otherStates == nil {
			n.spare = f
		} else {
			frames.Put(f)
		}
	}
}

// unwind drops the ended frames on top, and gives the nest up with the last.
func (n *nest) unwind() {
	n.dropEnded()
	if n.top == nil && !n.isFirst {
		n.holder.Store(uintptr(goroutine.Unknown))
	} else {
		n.publish()
	}
}
