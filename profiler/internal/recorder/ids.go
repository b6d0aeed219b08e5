package recorder

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// idTable holds the ids of the ranges that have their own, by index in the journal. Most
// regions have their parent's, so a run of them takes no room here. That matters because
// touching fresh memory is a third of what a window costs a region.
type idTable []atomic.Pointer[idChunk]

type (
	idChunk [chunkSize / runSize]atomic.Pointer[idRun]
	idRun   [runSize]payload.IDs
)

// at returns the place of a range's ids, and makes it if need be.
func (t idTable) at(i int32) *payload.IDs {
	n := uint32(i)
	return &loadOrMake(&loadOrMake(&t[n/chunkSize])[n%chunkSize/runSize])[n%runSize]
}

func loadOrMake[T any](p *atomic.Pointer[T]) *T {
	if p.Load() == nil {
		made := new(T)
		// A fresh page that is read first, as by a check for nil, faults twice.
		clear(unsafe.Slice((*byte)(unsafe.Pointer(made)), unsafe.Sizeof(*made)))
		p.CompareAndSwap(nil, made)
	}
	return p.Load()
}

// digest tells whether two ranges go by the same span, in the room that a State has.
func digest(ids *payload.IDs) uint32 {
	return binary.LittleEndian.Uint32(ids.Span[:4]) ^ binary.LittleEndian.Uint32(ids.Span[4:])
}
