package engine

import (
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	// MaxRegionDepth caps a goroutine's open regions, so that missing Ends cannot grow for ever.
	MaxRegionDepth = 1024

	// The table has room for about 50,000 goroutines that are inside a region at once.
	bucketBits = 14
	bucketSize = 8
)

// openRegions belongs to the process and not to an engine, as the goroutines do.
var openRegions nestTable

// nestTable finds a goroutine's open regions, with no lock and no allocation. A
// goroutine holds a nest only while it has one open. If its bucket is full, or
// goroutines cannot be told apart, its regions are siblings.
type nestTable [1 << bucketBits][bucketSize]nest

// nest is one goroutine's open regions. Only the holder touches top.
type nest struct {
	holder atomic.Uintptr
	top    *frame
}

// find returns the nest that id holds, or else nil and a free one if there is any.
func (t *nestTable) find(id goroutine.ID) (held, free *nest) {
	if id == goroutine.Unknown {
		return nil, nil
	}
	bucket := &t[id.Hash(bucketBits)]
	for i := bucketSize - 1; i >= 0; i-- {
		switch goroutine.ID(bucket[i].holder.Load()) {
		case id:
			return &bucket[i], nil
		case goroutine.Unknown:
			free = &bucket[i]
		}
	}
	return nil, free
}

// around returns the calling goroutine's innermost open region whose context has that
// range and span, or nil. A region of another request is never returned.
func (t *nestTable) around(in *Range, span [8]byte) *frame {
	if held, _ := t.find(goroutine.Current()); held != nil {
		return held.around(in, span)
	}
	return nil
}

func (n *nest) around(in *Range, span [8]byte) *frame {
	for f := n.top; f != nil; f = f.below {
		if f.in == in && f.IDs.Span == span && !f.Ended() {
			return f
		}
	}
	return nil
}

// push adds f to the regions of the calling goroutine, and returns the one that it is in, or nil.
func (t *nestTable) push(id goroutine.ID, f *frame) (around *frame) {
	n, free := t.find(id)
	for n == nil {
		if free == nil {
			return nil
		}
		if free.holder.CompareAndSwap(uintptr(goroutine.Unknown), uintptr(id)) {
			n = free
		} else {
			_, free = t.find(id)
		}
	}
	n.dropEnded()
	around = n.around(f.in, f.IDs.Span)
	f.nest, f.below, f.depth = n, n.top, 0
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
		f.recycle()
	}
}

// unwind drops the ended frames on top, and gives the nest up with the last.
func (n *nest) unwind() {
	n.dropEnded()
	if n.top == nil {
		n.holder.Store(uintptr(goroutine.Unknown))
	}
}
