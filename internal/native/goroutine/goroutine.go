// Package goroutine tells goroutines apart, in about a nanosecond, and looks at what one is doing.
// All that is known of the runtime's record of a goroutine is here, and is checked by trial before use.
package goroutine

// ID identifies a goroutine among those alive. A dead goroutine's is reused. It is
// the address of the runtime's record.
type ID uintptr

// Unknown is every goroutine's ID on a platform where they cannot be told apart.
const Unknown ID = 0

// Hash returns an ID's bucket in a table of 1<<bits.
func (id ID) Hash(bits uint) uint64 { return uint64(id) * 0x9e3779b97f4a7c15 >> (64 - bits) }

// Handle is an [ID] with the low bits of the goroutine's [Serial] above it, so it goes stale when
// the goroutine exits. It is 0 where goroutines cannot be told apart.
type Handle uint64

// addressBits is the width of the runtime's addresses. The assembly has it too.
const addressBits = 48

// CurrentHandle returns the Handle of the calling goroutine.
func CurrentHandle() Handle { return handleWith(serialOffset.Load()) }

// ID returns the ID that the goroutine has, or had.
func (h Handle) ID() ID { return ID(h & (1<<addressBits - 1)) }

// Tag returns the part that tells it from other goroutines with its ID.
func (h Handle) Tag() uint16 { return uint16(h >> addressBits) }
