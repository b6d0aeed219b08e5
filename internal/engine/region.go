package engine

import (
	"sync"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// Region is a range with no span and no context. The zero Region does nothing.
type Region struct {
	frame     *frame
	turn      uint64
	goroutine goroutine.ID
}

// frame is the storage of a region. Its goroutine hands it back to the pool, unless
// the shared flag says that someone else may still look at it.
type frame struct {
	Range
	// in is the range in the region's context, or nil.
	in *Range
	// nest is nil if the region is not in openRegions. below is the frame under it there.
	nest  *nest
	below *frame
	depth int
}

var frames = sync.Pool{New: func() any {
	f := &frame{}
	f.turn.Store(1)
	return f
}}

// newFrame takes the nest's spare frame, if n is not nil and has one.
func newFrame(n *nest) (f *frame) {
	if n != nil && n.spare != nil {
		f, n.spare = n.spare, nil
		return f
	}
	f, _ = frames.Get().(*frame)
	return f
}

// BeginRegion opens a region for all who listen. in is the range in the caller's
// context, or nil, and ids are those of the span there.
func (e *Engine) BeginRegion(label *Label, site *Site, in *Range, ids *payload.IDs, track Track) Region {
	l, id := e.current(), goroutine.Current()
	var n *nest
	if len(l.observers) > 0 {
		n = openRegions.hold(id)
	}
	f := newFrame(n)
	f.Label, f.Site, f.Track, f.listeners, f.in, f.nest = label, site, track, l, in, n
	// Field by field, here and in the observers: a copy of a struct just written stalls the processor.
	f.IDs.Trace, f.IDs.Span, f.IDs.Sampled, f.IDs.Borrowed = ids.Trace, ids.Span, ids.Sampled, ids.Valid()
	if in != nil {
		f.Owner = in.Owner
	}
	turn := f.turn.Add(1)

	if len(l.tools) > 0 {
		e.beginInTools(&f.Range)
	}
	parent := in
	if n != nil {
		if around := n.push(f); around != nil {
			parent = &around.Range
		}
	}
	if len(l.observers) > 0 {
		f.beginObservers(parent, nil)
	}
	return Region{f, turn, id}
}

// Open reports whether there is anything for End to do. It can be inlined.
func (r Region) Open() bool { return r.frame != nil }

// End closes a region that is [Region.Open]. Any call but the first does nothing.
func (r Region) End() {
	f := r.frame
	elsewhere := goroutine.Current() != r.goroutine
	if elsewhere && f.turn.Load() == r.turn {
		f.set(shared)
	}
	// From here on the frame stays this region's: only its own goroutine would reuse it.
	if f.turn.Load() != r.turn || !f.end(r.turn) || elsewhere {
		return
	}
	if f.nest != nil {
		f.nest.unwind()
	} else {
		f.recycle(nil)
	}
}

// recycle makes an ended frame n's spare, or gives it to the pool. n may be nil.
func (f *frame) recycle(n *nest) {
	if f.flags.Load() != 0 {
		return
	}
	if f.stack != nil || f.loose != nil {
		f.stack, f.loose = nil, nil
	}
	// A spare may wait for ever, and must keep no request alive.
	f.in, f.Owner, f.below, f.firstState.Holder = nil, nil, nil, nil
	if n != nil && n.spare == nil && f.otherStates == nil {
		n.spare = f
	} else {
		frames.Put(f)
	}
}
