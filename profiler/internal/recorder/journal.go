package recorder

import (
	"sync/atomic"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// A goroutine takes a whole chunk of entries, so that it writes to memory that its own processor has just cleared.
	chunkSize  = 512
	cursorBits = 6
	classes    = 2
)

// journal is a list with a cap, which many goroutines append to without a lock.
// An entry is written once and then published; only its end time, and a range's kind, change after.
// Entries are not in order of time, and some may stay unwritten.
type journal[T any] struct {
	limit  int64
	chunks []atomic.Pointer[[chunkSize]entry[T]]
	full   atomic.Bool
	// cursors has a set for each class of entry, so that a chunk seldom mixes classes.
	cursors [classes << cursorBits]cursor
	// next is the start of the first chunk that nobody has.
	next    atomic.Int64
	dropped atomic.Int64
}

// cursor is the next free entry of a chunk. At a multiple of chunkSize it has no chunk.
type cursor struct {
	_    [56]byte // a cache line each
	next atomic.Int64
}

// refilling is the place of a cursor for which one goroutine is fetching a chunk.
const refilling = -chunkSize

type entry[T any] struct {
	value T
	state atomic.Int64 // unwritten, open, or ended plus the end time
}

const (
	unwritten = iota
	open
	ended
)

func (j *journal[T]) init(limit int) {
	j.limit = int64(limit)
	j.chunks = make([]atomic.Pointer[[chunkSize]entry[T]], (limit+chunkSize-1)/chunkSize)
}

// reserve returns an entry to fill and publish, or nil if the journal is full.
func (j *journal[T]) reserve(class uint64) (*entry[T], int32) {
	own := class<<cursorBits + goroutine.Current().Hash(cursorBits)
	i, ok := j.cursors[own].take(j.limit)
	if !ok {
		i, ok = j.search(own)
	}
	if !ok {
		j.dropped.Add(1)
		return nil, profile.None
	}
	slot := &j.chunks[i/chunkSize]
	chunk := slot.Load()
	if chunk == nil {
		chunk = makeOnce(slot)
	}
	return &chunk[i%chunkSize], int32(i)
}

// makeOnce fills an empty slot, unless another goroutine is quicker, and returns what is in it.
func makeOnce[T any](slot *atomic.Pointer[T]) *T {
	made := new(T)
	// A fresh page that is read first, as by a check for nil, faults twice.
	clear(unsafe.Slice((*byte)(unsafe.Pointer(made)), unsafe.Sizeof(*made)))
	slot.CompareAndSwap(nil, made)
	return slot.Load()
}

func (c *cursor) take(limit int64) (int64, bool) {
	for {
		i := c.next.Load()
		if i%chunkSize == 0 || i >= limit {
			return 0, false
		}
		if c.next.CompareAndSwap(i, i+1) {
			return i, true
		}
	}
}

// claim reports whether c is spent, and the caller is the one to refill it.
func (c *cursor) claim() bool {
	i := c.next.Load()
	return i%chunkSize == 0 && i != refilling && c.next.CompareAndSwap(i, refilling)
}

// search returns an entry from the first cursor, starting at own, that has one or can be
// given a new chunk. It never waits for another goroutine's refill.
func (j *journal[T]) search(own uint64) (int64, bool) {
	if j.full.Load() {
		return 0, false
	}
	mayHaveRoom := j.next.Load() < j.limit
	for k := range uint64(len(j.cursors)) {
		c := &j.cursors[(own+k)%uint64(len(j.cursors))]
		if j.next.Load() < j.limit && c.claim() {
			if first := j.next.Add(chunkSize) - chunkSize; first < j.limit {
				c.next.Store(first + 1)
				return first, true
			}
			c.next.Store(0)
		}
		mayHaveRoom = mayHaveRoom || c.next.Load() == refilling
		if i, ok := c.take(j.limit); ok {
			return i, true
		}
	}
	if !mayHaveRoom {
		j.full.Store(true)
	}
	return 0, false
}

func (j *journal[T]) add(value T) int32 {
	e, i := j.reserve(0)
	if e != nil {
		e.value = value
		e.publish()
	}
	return i
}

func (j *journal[T]) at(i int32) *entry[T] {
	return &j.chunks[uint32(i)/chunkSize].Load()[uint32(i)%chunkSize]
}

// len is above every index handed out so far.
func (j *journal[T]) len() int32 { return int32(min(j.next.Load(), j.limit)) }

// all yields the published entries.
func (j *journal[T]) all(yield func(int32, *entry[T]) bool) {
	for i := range j.len() {
		if j.chunks[i/chunkSize].Load() == nil {
			continue
		}
		if e := j.at(i); e.state.Load() != unwritten && !yield(i, e) {
			return
		}
	}
}

func (e *entry[T]) publish() { e.state.Store(open) }

func (e *entry[T]) end(at clock.Tick) { e.state.Store(ended + int64(at)) }

// endOr returns the entry's end, or limit and false if it had none by then.
func (e *entry[T]) endOr(limit clock.Tick) (clock.Tick, bool) {
	if at := clock.Tick(e.state.Load() - ended); at >= 0 && at <= limit {
		return at, true
	}
	return limit, false
}
