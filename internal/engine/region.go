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

// BeginRegion opens a region for all who listen. in is the range in the caller's
// context, or nil, and ids are those of the span there.
func (e *Engine) BeginRegion(label *Label, site *Site, in *Range, ids *payload.IDs, track Track) Region {
	f, _ := frames.Get().(*frame)
	f.Label, f.Site, f.Track, f.Owner = label, site, track, nil
	f.IDs = payload.IDs{Trace: ids.Trace, Span: ids.Span, Sampled: ids.Sampled, Borrowed: ids.Valid()}
	if in != nil {
		f.Owner = in.Owner
	}
	f.listeners, f.in, f.nest = e.current(), in, nil
	region := Region{frame: f, turn: f.turn.Add(1), goroutine: goroutine.Current()}

	if len(f.listeners.tools) > 0 {
		e.beginInTools(&f.Range)
	}
	if len(f.listeners.observers) > 0 {
		parent := in
		if around := openRegions.push(region.goroutine, f); around != nil {
			parent = &around.Range
		}
		f.beginObservers(parent, nil)
	}
	return region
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
		f.recycle()
	}
}

func (f *frame) recycle() {
	if f.flags.Load() != 0 {
		return
	}
	if f.stack != nil || f.loose != nil {
		f.stack, f.loose = nil, nil
	}
	frames.Put(f)
}
