//go:build cgo && linux && (amd64 || arm64)

package ittspan

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/grace"
	"github.com/rangebridge/rangebridge/internal/engine"
)

const (
	// maxBacklog caps the begins and ends that wait for the collector, at about 15 MB.
	// Past it, only the ends of tasks that have begun are still queued.
	maxBacklog = 1 << 16
	// defaultPatience is how long a caller with no context waits for the collector.
	defaultPatience = 2 * time.Second
)

// overlapper makes the calls for overlapped tasks. A zero domain means that the
// collector did not want the task.
type overlapper interface {
	beginOverlapped(e *engine.Event, id uint64, at time.Time) (domain uintptr)
	endOverlapped(domain uintptr, id uint64, at time.Time)
}

// queuedTask is the begin of a task if its event has a label, and otherwise the end.
type queuedTask struct {
	event engine.Event
	id    uint64
	at    time.Time
}

// courier takes overlapped tasks to the collector on one thread, because
// collectors ignore an end that comes from another thread than its begin.
// None of its methods waits without a limit.
type courier struct {
	collector overlapper
	// synchronous makes callers wait for each delivery. It is for a collector that
	// cannot be told when a task began.
	synchronous bool
	patience    time.Duration

	lastID atomic.Uint64
	// backlog counts the begins and ends that the collector has yet to take.
	backlog atomic.Int64
	// stuck is set when a caller's patience runs out, and cleared by the next delivery.
	stuck    atomic.Bool
	dropping diag.Once

	mu      sync.Mutex // never held across a call into the collector
	next    batch
	hasWork sync.Cond // signalled when next stops being empty
	running bool
}

// batch is what the courier's goroutine takes in one turn.
type batch struct {
	tasks []queuedTask
	// delivered is closed once the collector has the tasks. It is nil if nobody waits.
	delivered chan struct{}
	// last asks the goroutine to end afterwards, if no task is open.
	last bool
}

func (b *batch) empty() bool { return len(b.tasks) == 0 && b.delivered == nil }

func newCourier(collector overlapper, synchronous bool) *courier {
	c := &courier{collector: collector, synchronous: synchronous, patience: defaultPatience}
	c.hasWork.L = &c.mu
	return c
}

// begin queues a task and returns its id, or 0 if it was dropped.
func (c *courier) begin(e *engine.Event) uint64 {
	if c.backlog.Load() >= maxBacklog/2 {
		runtime.Gosched() // the courier may only be short of a processor
	}
	// A synchronous collector would stamp the task when it came unstuck.
	if c.backlog.Load() >= maxBacklog || c.synchronous && c.stuck.Load() {
		diag.DroppedTasks.Add(1)
		c.dropping.Warnf("the ITT collector has fallen behind, so overlapped tasks such as %q are being dropped", e.Label.Text)
		return 0
	}
	id := c.lastID.Add(1)
	c.enqueue(queuedTask{event: *e, id: id})
	return id
}

// end queues the end of the task that begin returned.
func (c *courier) end(id uint64) {
	if id != 0 {
		c.enqueue(queuedTask{id: id})
	}
}

// flush waits until the collector has everything queued so far, and returns 0. If ctx
// ends the wait, it returns the backlog. With no task open the courier's goroutine
// ends, until the next one begins.
func (c *courier) flush(ctx context.Context) (left int64) {
	if delivered := c.expectDelivery(true); delivered != nil && !grace.Wait(ctx, delivered) {
		return c.backlog.Load()
	}
	return 0
}

// catchUp is flush for a caller with no context.
func (c *courier) catchUp() { c.await(c.expectDelivery(true)) }

func (c *courier) enqueue(task queuedTask) {
	task.at = time.Now()
	c.backlog.Add(1)
	c.mu.Lock()
	c.next.tasks = append(c.next.tasks, task)
	if !c.running {
		c.running = true
		background.Go(c.run)
	}
	c.mu.Unlock()
	c.hasWork.Signal()
	if c.synchronous {
		c.await(c.expectDelivery(false))
	}
}

// expectDelivery returns a channel that is closed once the collector has everything
// queued so far, or nil if it has that already.
func (c *courier) expectDelivery(last bool) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running {
		return nil
	}
	if c.next.delivered == nil {
		c.next.delivered = make(chan struct{})
	}
	c.next.last = c.next.last || last
	c.hasWork.Signal()
	return c.next.delivered
}

// await waits for a delivery, unless the collector is stuck or proves to be.
func (c *courier) await(delivered <-chan struct{}) {
	if delivered == nil || c.stuck.Load() {
		return
	}
	timer := time.NewTimer(c.patience)
	defer timer.Stop()
	select {
	case <-delivered:
	case <-timer.C:
		c.markStuck(delivered)
	}
}

// markStuck sets the flag only while a delivery is still owed, which will clear it.
func (c *courier) markStuck(delivered <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-delivered:
	default:
		c.stuck.Store(true)
	}
}

func (c *courier) run() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	open := map[uint64]uintptr{} // the domain of each open task
	var spare []queuedTask
	for stopped := false; !stopped; {
		b := c.take(spare)
		for i := range b.tasks {
			c.deliver(&b.tasks[i], open)
		}
		stopped = c.finish(&b, len(open) == 0)
		spare = b.tasks[:0]
	}
}

// take waits for a batch, and leaves spare to hold the next.
func (c *courier) take(spare []queuedTask) batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.next.empty() {
		c.hasWork.Wait()
	}
	b := c.next
	c.next = batch{tasks: spare}
	return b
}

func (c *courier) deliver(task *queuedTask, open map[uint64]uintptr) {
	if task.event.Label != nil {
		domain := c.collector.beginOverlapped(&task.event, task.id, task.at)
		if domain != 0 {
			open[task.id] = domain
		}
	} else if domain := open[task.id]; domain != 0 {
		c.collector.endOverlapped(domain, task.id, task.at)
		delete(open, task.id)
	}
	c.backlog.Add(-1)
}

// finish wakes those who wait for b, and reports whether the goroutine must end.
func (c *courier) finish(b *batch, allEnded bool) (stop bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stuck.Store(false)
	if b.delivered != nil {
		close(b.delivered)
	}
	stop = b.last && allEnded && c.next.empty()
	c.running = !stop
	return stop
}
