// Package ring is the command's side of the memory that it shares with the shim.
//
// Any process under the command can write anything there. A [Reader] copies what it reads,
// checks it, and hands on only a well-formed stream of records.
package ring

import (
	"io"
	"sync/atomic"
	"unsafe"
)

// The layout, as the shim's ring.h states it.
const (
	headerSize = 64 << 10
	homeSize   = 64 << 10
	unitSize   = 128 << 10
	endSlots   = 1 << 17
	endedBit   = 1 << 63
	socketName = 20
	cannotMap  = 2

	ringCountAt    = 0
	ringSizeAt     = 4
	unitCountAt    = 8
	ringsUsedAt    = 12
	readerAsleepAt = 16
	clientsAt      = 24
	lostNoRingAt   = 32
	lostNoMemoryAt = 40
	lostTooManyAt  = 48
	lostMetadataAt = 56
	pausedAt       = 64
	inHandlerAt    = 72
	untakenAt      = 256
	shards         = 64
	shardSize      = 128
	disclaimedAt   = untakenAt + shards*shardSize
	processSlots   = 1 << 12

	ringsAt        = headerSize + 8*endSlots
	ringHeaderSize = 256
	headAt         = 0
	lostAt         = 8
	tailAt         = 64
	lockWordAt     = 128
	movedAt        = 132
	ownerAt        = 192

	recordSize = 16
	valueSize  = 16
	spanSize   = 72
	maxName    = 1028
	maxText    = 2048
)

// MaxDepth is how many ranges one thread may have pushed at once.
const MaxDepth = 256

// The limits of a [Geometry].
const (
	MinRingSize = 4 << 10
	MaxRingSize = 1 << 30
	MaxRings    = 1 << 16
)

// The [Geometry] that run uses unless it is told otherwise.
const (
	DefaultRings    = 4096
	DefaultRingSize = 16 << 20
)

// Geometry is the number of rings, and the size to which each may grow, which is a power of two.
type Geometry struct {
	Rings, RingSize int
	// halvings is how often the pool was halved to fit a limit.
	halvings int
}

// within halves the rings and the pool together until the file is no larger than size, if it can.
func (g Geometry) within(size uint64) Geometry {
	for uint64(g.bytes()) > size && g.Rings > 1 {
		g.Rings, g.halvings = g.Rings/2, g.halvings+1
	}
	return g
}

// units returns the size of the pool, from which a ring takes an extent when its home is full.
func (g Geometry) units() int {
	if g.RingSize <= homeSize {
		return 0
	}
	const least, largest = (512 << 20) / unitSize, 32 // extents of the largest size
	each := g.RingSize / unitSize
	return min(max(least, largest*each)>>g.halvings, 4*g.Rings*each)
}

func (g Geometry) unitAt(unit int) int { return ringAt(g.Rings) + 4*unit }

// mapped is the size of the part that every process maps. The homes follow it, and then the pool.
func (g Geometry) mapped() int   { return (g.unitAt(g.units()) + homeSize - 1) / homeSize * homeSize }
func (g Geometry) poolAt() int64 { return int64(g.mapped()) + int64(g.Rings)*homeSize }
func (g Geometry) bytes() int64  { return g.poolAt() + int64(g.units())*unitSize }

// extent is where a ring's bytes are. A home has no units.
type extent struct {
	offset      int64
	size        int
	unit, units int
}

func (g Geometry) home(index int) extent {
	return extent{offset: int64(g.mapped()) + int64(index)*homeSize, size: min(g.RingSize, homeSize)}
}

// extentOf returns where a ring has moved to, or false if there is no such place.
func (g Geometry) extentOf(index int, where uint64) (extent, bool) {
	unit, size := where>>32, uint64(uint32(where))
	if size < unitSize || size > uint64(g.RingSize) || size&(size-1) != 0 || unit+size/unitSize > uint64(g.units()) {
		return g.home(index), where == 0
	}
	return extent{g.poolAt() + int64(unit)*unitSize, int(size), int(unit), int(size / unitSize)}, true
}

// file holds the homes and the pool, which the reader does not map.
type file interface {
	io.ReaderAt
	// discard gives the pages of an extent back to the system.
	discard(e extent)
}

// shared is the mapped part of the memory. Offsets into it must be aligned.
type shared []byte

func (m shared) word(at int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&m[at : at+4][0]))
}
func (m shared) long(at int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&m[at : at+8][0]))
}

func (m shared) endSlot(id uint64) *atomic.Uint64 { return m.long(headerSize + 8*int(id%endSlots)) }

func ringAt(index int) int { return ringsAt + index*ringHeaderSize }

// isOwned reports whether a live thread holds a ring.
func (m shared) isOwned(index int) bool {
	const threadBits = 1<<30 - 1 // of a robust futex
	at := m.word(ringAt(index) + lockWordAt).Load()
	if at < ownerAt || at >= ringHeaderSize || at%4 != 0 {
		return false
	}
	return m.word(ringAt(index)+int(at)).Load()&threadBits != 0
}
