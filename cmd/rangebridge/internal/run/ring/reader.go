package ring

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

const (
	// maxEarlyNames caps the names that wait for their thread's first event.
	maxEarlyNames = 10_000
	// ProcessCheck is how often processes with open start/end ranges are looked for.
	ProcessCheck = time.Second
	// chunkSize is how much of a ring is copied, and then given back to its writer, at a time.
	chunkSize = 256 << 10
)

// Reader reads every ring, from one goroutine. Each Push and Start that it hands on gets
// exactly one Pop or End, at the latest from [Reader.Finish], and Metadata names only a
// range that is open.
type Reader struct {
	memory   shared
	file     file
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
	tail   uint64
	extent extent
	// thread is nil between writers.
	thread *Thread
	depth  int
	// regions holds the ITT regions that hold the thread, from the outermost.
	regions []region
}

type threadKey struct{ process, id int }

type startedRange struct {
	id     uint64
	thread *Thread
}

type rangeEnd struct {
	startedRange
	time           time.Duration
	unclosed, died bool
}

func newReader(memory shared, f file, g Geometry, now func() time.Duration, exists func(int) bool) *Reader {
	memory.word(ringCountAt).Store(uint32(g.Rings))
	memory.word(ringSizeAt).Store(uint32(g.RingSize))
	memory.word(unitCountAt).Store(uint32(g.units()))
	return &Reader{
		memory: memory, file: f, bytes: make([]byte, chunkSize), geometry: g, Now: now, exists: exists, began: now(),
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
		r.cursors = append(r.cursors, cursor{extent: r.geometry.home(len(r.cursors))})
	}
	for index := range r.cursors {
		// What was written before a thread was seen to be gone is all there to read.
		moved := r.memory.word(ringAt(index) + movedAt)
		hasMoved, gone := moved.Load() != 0, !r.memory.isOwned(index)
		size := r.drain(index, handle)
		if gone && size == 0 {
			r.endThread(&r.cursors[index], true, handle)
			if hasMoved {
				r.leave(&r.cursors[index], r.geometry.home(index))
				moved.Store(0)
			}
		}
		busy = busy || size > min(r.geometry.RingSize, 4*chunkSize)/8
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
	r.checked = r.Now() - ProcessCheck // to tell the processes that are gone from those that go on
	r.Pass(handle)
	for index := range r.cursors {
		if r.memory.isOwned(index) {
			running++
		}
		r.endThread(&r.cursors[index], false, handle)
	}
	r.findEnds()
	r.handleEnds(handle)
	now := r.Now()
	for _, s := range r.started {
		r.ends = append(r.ends, rangeEnd{startedRange: s, time: now, unclosed: true})
	}
	r.handleEnds(handle)
	return running
}

// drain hands on one ring's records, and returns their size.
func (r *Reader) drain(index int, handle func(*Record)) int {
	c, head := &r.cursors[index], r.memory.long(ringAt(index)+headAt).Load()
	unread := head - c.tail
	for c.tail != head {
		// A ring's extents add up to less than twice the last, and it may move home and start again.
		if unread > 4*uint64(r.geometry.RingSize) || !r.readChunk(index, head, handle) {
			// Nothing says where the thread's stack stands now, so its further records are skipped.
			r.damaged++
			r.endThread(c, false, handle)
			c.tail, unread = head, recordSize
		}
		r.memory.long(ringAt(index) + tailAt).Store(c.tail)
	}
	return int(unread)
}

// readChunk hands on some of the records before head, and moves the cursor past them. It reports
// whether they made sense.
func (r *Reader) readChunk(index int, head uint64, handle func(*Record)) bool {
	c := &r.cursors[index]
	rest, at := r.bytes[:min(head-c.tail, uint64(c.extent.size), chunkSize)], int(c.tail%uint64(c.extent.size))
	beforeWrap := min(len(rest), c.extent.size-at)
	_, err := r.file.ReadAt(rest[:beforeWrap], c.extent.offset+int64(at))
	if err == nil && beforeWrap < len(rest) {
		_, err = r.file.ReadAt(rest[beforeWrap:], c.extent.offset)
	}
	from, now := c.tail, r.Now()
	for err == nil {
		n := r.record.decode(rest)
		if n == 0 {
			break // the chunk may end inside a record
		}
		c.tail, rest = c.tail+uint64(n), rest[n:]
		if r.record.Kind == move {
			to, ok := r.geometry.extentOf(index, r.record.ID)
			r.leave(c, to)
			return ok
		}
		r.record.Time = min(max(r.record.Time, r.began), now)
		if !r.take(index, handle) {
			return false
		}
	}
	return c.tail != from
}

// leave frees a ring's extent, and goes to another.
func (r *Reader) leave(c *cursor, to extent) {
	if c.extent.units > 0 {
		r.file.discard(c.extent)
	}
	for i := range c.extent.units {
		r.memory.word(r.geometry.unitAt(c.extent.unit + i)).Store(0)
	}
	c.extent = to
}

// DisclaimedAt returns when a process last said that it may itself export the spans that it has open. Two
// processes may share a slot, which can hold a span back but never sends one twice.
func (r *Reader) DisclaimedAt(process int) time.Duration {
	return time.Duration(r.memory.long(disclaimedAt + 8*int(uint(process)%processSlots)).Load())
}

// HasSlack reports whether the rings can do without being read for a moment.
func (r *Reader) HasSlack() bool {
	var all uint64
	for index := range int(min(r.memory.word(ringsUsedAt).Load(), uint32(r.geometry.Rings))) {
		unread := r.memory.long(ringAt(index)+headAt).Load() - r.memory.long(ringAt(index)+tailAt).Load()
		if unread > uint64(r.geometry.RingSize)/2 {
			return false
		}
		all += unread
	}
	return all < uint64(r.geometry.units())*unitSize/8
}

// take acts on the record that was just decoded. It reports whether that made sense.
func (r *Reader) take(index int, handle func(*Record)) bool {
	c, record := &r.cursors[index], &r.record
	if record.Kind == newThread {
		key := threadKey{int(record.ID >> 32), int(uint32(record.ID))}
		r.endThreadAt(c, record.Time, true, handle)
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
	if len(c.regions) > 0 || record.IsRegion() {
		r.followRegions(c, record)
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

func (r *Reader) endThread(c *cursor, died bool, handle func(*Record)) {
	if c.thread != nil {
		r.endThreadAt(c, r.Now(), died, handle)
	}
}

// endThreadAt closes the ranges that a thread left pushed.
func (r *Reader) endThreadAt(c *cursor, at time.Duration, died bool, handle func(*Record)) {
	for c.depth > 0 {
		c.depth--
		handle(&Record{Kind: Pop, Thread: c.thread, Time: at, Depth: c.depth, Unclosed: true, Died: died})
	}
	c.thread, c.regions = nil, nil
}

// findEnds lists the start/end ranges that have ended, or whose process is gone.
func (r *Reader) findEnds() {
	if len(r.started) == 0 {
		return
	}
	now := r.Now()
	var alive map[int]bool
	if now-r.checked >= ProcessCheck {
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
			r.ends = append(r.ends, rangeEnd{startedRange: s, time: time.Duration(slot &^ endedBit)})
		case slot != s.id || alive != nil && !alive[s.thread.Process]:
			r.ends = append(r.ends, rangeEnd{startedRange: s, time: now, unclosed: true, died: slot == s.id})
		}
	}
}

func (r *Reader) handleEnds(handle func(*Record)) {
	now := r.Now()
	slices.SortFunc(r.ends, func(a, b rangeEnd) int { return cmp.Compare(a.time, b.time) })
	for _, e := range r.ends {
		delete(r.started, uint32(e.id%endSlots))
		r.memory.endSlot(e.id).Store(0)
		r.record = Record{Kind: End, Thread: e.thread, Time: min(e.time, now), ID: e.id, Unclosed: e.unclosed, Died: e.died}
		handle(&r.record)
	}
	r.ends = r.ends[:0]
}
