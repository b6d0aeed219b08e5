package ring

import (
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

const (
	// maxEarlyNames caps the names that wait for their thread's first event.
	maxEarlyNames = 10_000
	// processCheck is how often processes with open start/end ranges are looked for.
	processCheck = time.Second
)

// Reader reads every ring, from one goroutine. Each Push and Start that it hands on gets
// exactly one Pop or End, at the latest from [Reader.Finish], and Metadata names only a
// range that is open.
type Reader struct {
	memory   shared
	geometry Geometry
	// Now reads the clock of the records, CLOCK_MONOTONIC.
	Now func() time.Duration
	// exists reports whether there is a process with this id.
	exists func(process int) bool
	began  time.Duration

	cursors []cursor
	// started holds the open start/end ranges, by end slot.
	started    map[uint32]startedRange
	earlyNames map[threadKey]string
	checked    time.Duration
	damaged    int

	// These are reused from one pass to the next.
	bytes  []byte
	record Record
	ends   []rangeEnd
}

// cursor is the reader's place in one ring.
type cursor struct {
	tail uint64
	// thread is nil between writers.
	thread *Thread
	depth  int
}

type threadKey struct{ process, id int }

type startedRange struct {
	id     uint64
	thread *Thread
}

type rangeEnd struct {
	startedRange
	time     time.Duration
	unclosed bool
}

func newReader(memory shared, g Geometry, now func() time.Duration, exists func(int) bool) *Reader {
	memory.word(ringCountAt).Store(uint32(g.Rings))
	memory.word(ringSizeAt).Store(uint32(g.RingSize))
	return &Reader{
		memory: memory, geometry: g, Now: now, exists: exists, began: now(),
		started: map[uint32]startedRange{}, earlyNames: map[threadKey]string{},
	}
}

// Pass hands on what has been written since the last pass, in order within each thread. It
// reports whether a writer is so busy that the next pass should follow at once.
func (r *Reader) Pass(handle func(*Record)) (busy bool) {
	// Ends are found first and handed on last, so that a range has all its metadata.
	r.findEnds()
	used := int(min(r.memory.word(ringsUsedAt).Load(), uint32(r.geometry.Rings)))
	for len(r.cursors) < used {
		r.cursors = append(r.cursors, cursor{})
	}
	for index := range r.cursors {
		// What was written before a thread was seen to be gone is all there to read.
		gone := !r.memory.isOwned(index)
		size := r.drain(index, handle)
		if gone && size == 0 {
			r.endThread(&r.cursors[index], handle)
		}
		busy = busy || size > r.geometry.RingSize/8
	}
	busy = busy || len(r.ends) > endSlots/16
	r.handleEnds(handle)
	return busy
}

// Finish reads what is left, and closes every range that is still open. It returns how many
// threads still had a ring.
func (r *Reader) Finish(handle func(*Record)) (running int) {
	r.Pass(handle)
	r.Pass(handle)
	for index := range r.cursors {
		if r.memory.isOwned(index) {
			running++
		}
		r.endThread(&r.cursors[index], handle)
	}
	r.findEnds()
	r.handleEnds(handle)
	now := r.Now()
	for _, s := range r.started {
		r.ends = append(r.ends, rangeEnd{s, now, true})
	}
	r.handleEnds(handle)
	return running
}

// drain hands on one ring's records, and returns their size.
func (r *Reader) drain(index int, handle func(*Record)) int {
	c, ringSize := &r.cursors[index], r.geometry.RingSize
	head := r.memory.long(ringAt(index) + headAt).Load()
	unread := head - c.tail
	if unread == 0 {
		return 0
	}
	size, wellFormed := 0, unread <= uint64(ringSize)
	if wellFormed {
		size = int(unread)
		data := r.memory[r.geometry.dataAt()+index*ringSize:][:ringSize]
		r.bytes = slices.Grow(r.bytes[:0], size)[:size]
		copied := copy(r.bytes, data[c.tail%uint64(ringSize):])
		copy(r.bytes[copied:], data)
	}
	c.tail = head
	r.memory.long(ringAt(index) + tailAt).Store(head)

	now := r.Now()
	for rest := r.bytes[:size]; wellFormed && len(rest) > 0; {
		n := r.record.decode(rest)
		r.record.Time = min(max(r.record.Time, r.began), now)
		wellFormed, rest = n > 0 && r.take(index, handle), rest[n:]
	}
	if !wellFormed {
		// Nothing says where the thread's stack stands now, so its further records are skipped.
		r.damaged++
		r.endThread(c, handle)
	}
	return size
}

// take acts on the record that was just decoded. It reports whether that made sense.
func (r *Reader) take(index int, handle func(*Record)) bool {
	c, record := &r.cursors[index], &r.record
	if record.Kind == newThread {
		key := threadKey{int(record.ID >> 32), int(uint32(record.ID))}
		r.endThreadAt(c, record.Time, handle)
		c.thread = &Thread{Ring: index, Process: key.process, ID: key.id, Name: r.earlyNames[key]}
		delete(r.earlyNames, key)
		return true
	}
	if c.thread == nil {
		return false
	}
	record.Thread = c.thread
	slot := uint32(record.ID % endSlots)
	switch record.Kind {
	case threadName:
		r.nameThread(threadKey{c.thread.Process, int(uint32(record.ID))}, names.Clean(string(record.Name)))
		return true
	case Push:
		if record.Depth != c.depth || c.depth == MaxDepth {
			return false
		}
		c.depth++
	case Pop:
		if record.Depth >= c.depth {
			return false
		}
		c.depth--
	case Start:
		if record.ID == 0 || r.started[slot].id != 0 {
			return false
		}
		r.started[slot] = startedRange{record.ID, c.thread}
	case Metadata:
		if record.ID == 0 && record.Depth >= c.depth {
			return false
		}
		if record.ID != 0 && r.started[slot].id != record.ID {
			return true // its range has ended, or began on a ring that is yet to be read
		}
	case Mark:
	default:
		return false
	}
	handle(record)
	return true
}

func (r *Reader) nameThread(key threadKey, name string) {
	for _, c := range r.cursors {
		if c.thread != nil && (threadKey{c.thread.Process, c.thread.ID}) == key {
			c.thread.Name = name
			return
		}
	}
	if len(r.earlyNames) >= maxEarlyNames {
		clear(r.earlyNames)
	}
	r.earlyNames[key] = name
}

func (r *Reader) endThread(c *cursor, handle func(*Record)) {
	if c.thread != nil {
		r.endThreadAt(c, r.Now(), handle)
	}
}

// endThreadAt closes the ranges that a thread left pushed.
func (r *Reader) endThreadAt(c *cursor, at time.Duration, handle func(*Record)) {
	for c.depth > 0 {
		c.depth--
		handle(&Record{Kind: Pop, Thread: c.thread, Time: at, Depth: c.depth, Unclosed: true})
	}
	c.thread = nil
}

// findEnds lists the start/end ranges that have ended, or whose process is gone.
func (r *Reader) findEnds() {
	if len(r.started) == 0 {
		return
	}
	now := r.Now()
	var alive map[int]bool
	if now-r.checked >= processCheck {
		r.checked, alive = now, map[int]bool{}
		// A process in another namespace has an id that means nothing here.
		for _, c := range r.cursors {
			if c.thread != nil {
				alive[c.thread.Process] = true
			}
		}
	}
	for _, s := range r.started {
		if _, known := alive[s.thread.Process]; alive != nil && !known {
			alive[s.thread.Process] = r.exists(s.thread.Process)
		}
		switch slot := r.memory.endSlot(s.id).Load(); {
		case slot&endedBit != 0:
			r.ends = append(r.ends, rangeEnd{s, time.Duration(slot &^ endedBit), false})
		case slot != s.id || alive != nil && !alive[s.thread.Process]:
			r.ends = append(r.ends, rangeEnd{s, now, true})
		}
	}
}

func (r *Reader) handleEnds(handle func(*Record)) {
	now := r.Now()
	for _, e := range r.ends {
		delete(r.started, uint32(e.id%endSlots))
		r.memory.endSlot(e.id).Store(0)
		r.record = Record{Kind: End, Thread: e.thread, Time: min(e.time, now), ID: e.id, Unclosed: e.unclosed}
		handle(&r.record)
	}
	r.ends = r.ends[:0]
}

// Counts is what did not come through the rings. Ranges and marks count alike.
type Counts struct {
	// Clients is how many NVTX and ITT clients have loaded the shim.
	Clients int
	// RingFull ranges found no room, or were inside one that did not.
	RingFull int
	// NoRing ranges were on a thread for which no ring was free.
	NoRing int
	// TooMany ranges began while too many were open.
	TooMany int
	// Paused ranges began while ITT was paused.
	Paused int
	// Metadata counts the pieces of metadata and the thread names that found no room.
	Metadata int
	// Damaged counts the reads of a ring that made no sense.
	Damaged int
}

// Counts returns the counts so far.
func (r *Reader) Counts() Counts {
	const most = 1 << 46 // so that no sum overflows
	count := func(at int) int { return int(min(r.memory.long(at).Load(), most)) }
	c := Counts{
		Clients: count(clientsAt), NoRing: count(lostNoRingAt), TooMany: count(lostTooManyAt),
		Paused: count(pausedAt), Metadata: count(lostMetadataAt), Damaged: r.damaged,
	}
	for index := range r.cursors {
		c.RingFull += count(ringAt(index) + lostAt)
	}
	return c
}
