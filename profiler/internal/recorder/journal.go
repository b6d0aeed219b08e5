package recorder

import (
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

const chunkSize = 1024

// journal is a list with a cap, which many goroutines append to without a lock.
// An entry is written once and then published; only its end time changes after.
type journal[T any] struct {
	limit  int64
	chunks []atomic.Pointer[[chunkSize]entry[T]]
	_      [64]byte // keeps the busy counter off the line that every caller reads
	next   atomic.Int64
}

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
func (j *journal[T]) reserve() (*entry[T], int32) {
	i := j.next.Add(1) - 1
	if i >= j.limit {
		return nil, profile.None
	}
	chunk := &j.chunks[i/chunkSize]
	if chunk.Load() == nil {
		chunk.CompareAndSwap(nil, new([chunkSize]entry[T]))
	}
	return &chunk.Load()[i%chunkSize], int32(i)
}

func (j *journal[T]) add(value T) int32 {
	e, i := j.reserve()
	if e != nil {
		e.value = value
		e.publish()
	}
	return i
}

func (e *entry[T]) publish() { e.state.Store(open) }

func (j *journal[T]) at(i int32) *entry[T] { return &j.chunks[i/chunkSize].Load()[i%chunkSize] }

func (j *journal[T]) end(i int32, at time.Duration) { j.at(i).state.Store(ended + int64(at)) }

// endOr returns the entry's end, or limit and false if it had none by then.
func (e *entry[T]) endOr(limit time.Duration) (time.Duration, bool) {
	if at := time.Duration(e.state.Load() - ended); at >= 0 && at <= limit {
		return at, true
	}
	return limit, false
}

func (j *journal[T]) len() int32 { return int32(min(j.next.Load(), j.limit)) }

func (j *journal[T]) dropped() int64 { return max(0, j.next.Load()-j.limit) }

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
