package engine

import (
	"context"
	"sync"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// Region is a range with no span and no context. The zero Region does nothing.
type Region struct {
	frame     *frame
	turn      uint64
	goroutine goroutine.Serial
}

// frame is the storage of a region. It is used again once the region has ended, unless
// a flag says that someone else may still look at it.
type frame struct {
	Range
	// in is the range in the region's context.
	in rangeID
	// nest is nil if the region is not in openRegions. below is the frame under it there.
	nest  *nest
	below *frame
	depth int
	// ofThread says that it is one of a stack's regions, and never goes to the pool.
	ofThread bool
}

// rangeID tells a range from others, and does not keep it alive: a region that is never ended
// would hold its request's whole context. The start tells apart two ranges that had one address.
type rangeID struct {
	address uintptr
	start   clock.Tick
}

// id returns the zero rangeID for a nil range.
func (r *Range) id() rangeID {
	if r == nil {
		return rangeID{}
	}
	return rangeID{uintptr(unsafe.Pointer(r)), r.Start}
}

// newFrame returns a frame whose last region has ended.
func newFrame() *frame {
	f := &frame{}
	f.turn.Store(1)
	return f
}

var frames = sync.Pool{New: func() any { return newFrame() }}

func pooledFrame() *frame {
	f, _ := frames.Get().(*frame)
	return f
}

// nextFrame returns the frame for a region that is about to be pushed on s.
func (s *stack) nextFrame() *frame {
	depth := s.record.Depth
	_ = s.frames[depth].Load() // shows the race detector that the frame's last user is done
	f := s.regions[depth]
	if f == nil || !f.reusable() {
		f = newFrame()
		f.ofThread, s.regions[depth] = true, f
	}
	return f
}

// open describes a new region, and returns its turn.
func (f *frame) open(l *listeners, label *Label, site *Site, owner *Owner, ids *payload.IDs) uint64 {
	f.listeners, f.Label, f.Site, f.Owner = l, label, site, owner
	// Field by field, here and in the observers: a copy of a struct just written stalls the processor.
	f.IDs.Trace, f.IDs.Span, f.IDs.Sampled, f.IDs.Borrowed = ids.Trace, ids.Span, ids.Sampled, ids.Valid()
	return f.turn.Add(1)
}

// BeginRegion opens a region for all who listen. in is the range in ctx,
// or nil, and ids are those of the span there.
func (e *Engine) BeginRegion(ctx context.Context, label *Label, site *Site, in *Range, ids *payload.IDs, track *Track) Region {
	var owner *Owner
	if in != nil {
		owner = in.Owner
	}
	l := e.current()
	serial := goroutine.CurrentSerial()
	if len(l.observers) == 0 {
		f, turn := e.beginUnobserved(l, label, site, owner, ids)
		return Region{f, turn, serial}
	}

	var f *frame
	n := openRegions.hold(serial)
	if n != nil && n.spare != nil {
		f, n.spare = n.spare, nil
	} else {
		f = pooledFrame()
	}
	f.Track, f.in, f.nest = track, in.id(), n
	turn := f.open(l, label, site, owner, ids)
	if len(l.tools) > 0 {
		e.beginInTools(&f.Range)
	}
	parent := in
	if n != nil {
		if around := n.push(f); around != nil {
			parent = &around.Range
		}
	}
	if l.soleSDK != nil && parent != nil && parent.listeners == l { // the flight recorder's usual case
		f.stamp(parent)
		f.firstState = l.soleSDK.BeginRegion(ctx, &f.Event, parent.firstState)
	} else {
		f.beginObservers(ctx, parent, nil)
	}
	return Region{f, turn, serial}
}

// beginUnobserved opens a region that only tools get, and so needs no parent. f may be nil.
func (e *Engine) beginUnobserved(l *listeners, label *Label, site *Site, owner *Owner, ids *payload.IDs) (f *frame, turn uint64) {
	if len(l.tools) == 0 || e.isStopped(owner, l) {
		return nil, 0
	}
	if s := e.pin(site, label); s != nil {
		f = s.nextFrame()
		turn = f.open(l, label, site, owner, ids)
		s.push(&f.Range)
		return f, turn
	}
	f = pooledFrame()
	f.nest, turn = nil, f.open(l, label, site, owner, ids)
	f.loose = e.loose.start(&f.Range)
	return f, turn
}

// Open reports whether there is anything for End to do. It can be inlined.
func (r Region) Open() bool { return r.frame != nil }

// End closes a region that is [Region.Open]. Any call but the first does nothing.
func (r Region) End() {
	f := r.frame
	elsewhere := goroutine.CurrentSerial() != r.goroutine
	if elsewhere && f.turn.Load() == r.turn {
		f.set(shared)
	}
	// From here on the frame stays this region's, until its own goroutine lets go of it.
	if f.turn.Load() != r.turn {
		return
	}
	if f.ofThread {
		f.endPushed(r.turn)
		return
	}
	if !f.end(r.turn) || elsewhere {
		return
	}
	if f.nest != nil {
		f.nest.unwind()
	} else if f.reusable() {
		f.reset()
		frames.Put(f)
	}
}

func (f *frame) reusable() bool { return f.flags.Load() == 0 }

// reset clears an ended frame, which may wait for ever and must keep no request alive.
func (f *frame) reset() {
	f.stack, f.loose, f.Owner, f.below, f.firstState.Holder = nil, nil, nil, nil, nil
}
