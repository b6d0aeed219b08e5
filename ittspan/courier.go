//go:build cgo && linux && (amd64 || arm64)

package ittspan

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// maxQueued caps the begins and ends that wait for the collector, at about 10 MB.
const maxQueued = 1 << 16

// overlapper makes the calls for overlapped tasks. A zero domain means that the
// collector did not want the task.
type overlapper interface {
	beginOverlapped(e *engine.Event, id uint64, at time.Time) (domain uintptr)
	endOverlapped(domain uintptr, id uint64, at time.Time)
}

// courier takes overlapped tasks to the collector on one thread, because
// collectors ignore an end that comes from another thread than its begin.
type courier struct {
	to overlapper
	// wait is for a collector that cannot be told when a task began: its
	// callers must not run ahead of it.
	wait bool

	newest  atomic.Pointer[errand]
	queued  atomic.Int64
	lastID  atomic.Uint64
	running atomic.Bool
	wake    chan struct{}
	behind  diag.Once
}

// errand begins a task if it has a label, ends one if it has only an id, and
// otherwise asks the courier to stop if it can.
type errand struct {
	event engine.Event
	id    uint64
	at    time.Time
	done  chan struct{}
	next  *errand
}

func (c *courier) init(to overlapper, wait bool) {
	c.to, c.wait, c.wake = to, wait, make(chan struct{}, 1)
}

// begin returns the task's id, or 0 if it was dropped.
func (c *courier) begin(e *engine.Event) uint64 {
	if c.queued.Load() >= maxQueued/2 {
		runtime.Gosched() // the courier may only be short of a processor
	}
	if c.queued.Load() >= maxQueued {
		diag.DroppedTasks.Add(1)
		c.behind.Warnf("the ITT collector is %d events behind, so overlapped tasks such as %q are being dropped",
			maxQueued, e.Label.Text)
		return 0
	}
	id := c.lastID.Add(1)
	c.send(&errand{event: *e, id: id}, c.wait)
	return id
}

func (c *courier) end(id uint64) {
	if id != 0 {
		c.send(&errand{id: id}, c.wait)
	}
}

// drain returns when the collector has had everything sent so far. If no task
// is open, the courier's goroutine ends, until the next one begins.
func (c *courier) drain() { c.send(&errand{}, true) }

func (c *courier) send(e *errand, wait bool) {
	e.at = time.Now()
	if wait {
		e.done = make(chan struct{})
	}
	c.queued.Add(1)
	var older *errand
	for {
		older = c.newest.Load()
		if e.next = older; c.newest.CompareAndSwap(older, e) {
			break
		}
	}
	if c.claim() {
		go c.run()
	} else if older == nil {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	if wait {
		<-e.done
	}
}

func (c *courier) claim() bool { return !c.running.Load() && c.running.CompareAndSwap(false, true) }

func (c *courier) run() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	open := map[uint64]uintptr{}
	for {
		if drained := c.deliver(open); !drained || len(open) > 0 {
			<-c.wake
			continue
		}
		c.running.Store(false)
		if c.newest.Load() == nil || !c.claim() {
			return
		}
	}
}

// deliver runs the waiting errands, and reports whether one was a drain.
func (c *courier) deliver(open map[uint64]uintptr) (drained bool) {
	var oldest *errand
	for e := c.newest.Swap(nil); e != nil; {
		e.next, oldest, e = oldest, e, e.next
	}
	for e := oldest; e != nil; e = e.next {
		switch {
		case e.event.Label != nil:
			if domain := c.to.beginOverlapped(&e.event, e.id, e.at); domain != 0 {
				open[e.id] = domain
			}
		case e.id == 0:
			drained = true
		case open[e.id] != 0:
			c.to.endOverlapped(open[e.id], e.id, e.at)
			delete(open, e.id)
		}
		c.queued.Add(-1)
		if e.done != nil {
			close(e.done)
		}
	}
	return drained
}
