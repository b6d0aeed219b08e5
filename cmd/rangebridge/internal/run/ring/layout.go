// Package ring is the command's side of the memory that it shares with the shim.
//
// Any process under the command can write anything there. A [Reader] copies what it reads,
// checks it, and hands on only a well-formed stream of records.
package ring

import (
	"sync/atomic"
	"unsafe"
)

// The layout, as the shim's ring.h states it.
const (
	headerSize = 4096
	endSlots   = 1 << 17
	endedBit   = 1 << 63

	ringCountAt    = 0
	ringSizeAt     = 4
	ringsUsedAt    = 8
	readerAsleepAt = 12
	clientsAt      = 16
	lostNoRingAt   = 24
	lostTooManyAt  = 32
	lostMetadataAt = 40
	pausedAt       = 48

	ringsAt        = headerSize + 8*endSlots
	ringHeaderSize = 256
	headAt         = 0
	lostAt         = 8
	tailAt         = 64
	lockWordAt     = 128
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
	DefaultRings    = 512
	DefaultRingSize = 1 << 20
)

// Geometry is the number of rings, and the size of each, which is a power of two.
type Geometry struct{ Rings, RingSize int }

func (g Geometry) dataAt() int { return ringsAt + g.Rings*ringHeaderSize }
func (g Geometry) bytes() int  { return g.dataAt() + g.Rings*g.RingSize }

// shared is the memory. Offsets into it must be aligned.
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
