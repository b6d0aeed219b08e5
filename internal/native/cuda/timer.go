// Package cuda times work on CUDA streams with pairs of events. It binds the
// driver at run time, and only if the program has loaded it already.
package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxPairs caps the pairs of events that one window holds in the driver.
	MaxPairs = 100_000
	// Patience is how long resolving waits for the device to finish.
	Patience = 2 * time.Second
)

var (
	errNotReady = errors.New("the device had not finished when the window closed")
	errNotEnded = errors.New("its end had not been called when the window closed")
	errTooMany  = fmt.Errorf("a window holds %d timings", MaxPairs)
)

// Context is a CUcontext.
type Context uintptr

type event uintptr

// Timer holds the pairs of one window. The zero Timer is ready.
type Timer struct {
	begun atomic.Int64

	mu       sync.Mutex // never held across a call into the driver
	pairs    []*pair
	failures map[string]int64
	resolved bool
}

type pair struct {
	context  Context
	stream   uintptr
	launch   int32
	from, to event
}

// Timing is when a stream did the work that a range launched.
type Timing struct {
	Context    Context
	Stream     uintptr
	Launch     int32
	Start, End time.Duration
}

// Begin records an event on stream, and returns the function that records the pair's
// second event. A failure is counted, for [Timer.Resolve] to return.
func (t *Timer) Begin(stream uintptr, launch int32) (end func()) {
	p, err := t.newPair(stream, launch)
	if err != nil {
		t.countFailure(err)
		return func() {}
	}
	t.keep(p.context, p.from, func() { t.pairs = append(t.pairs, p) })
	return func() {
		to, err := p.context.record(stream)
		if err != nil {
			return // the pair stays open, and is counted as such
		}
		t.keep(p.context, to, func() { p.to = to })
	}
}

func (t *Timer) newPair(stream uintptr, launch int32) (*pair, error) {
	if t.begun.Add(1) > MaxPairs {
		return nil, errTooMany
	}
	context, err := ContextOf(stream)
	if err != nil {
		return nil, err
	}
	from, err := context.record(stream)
	return &pair{context: context, stream: stream, launch: launch, from: from}, err
}

// keep runs store, or destroys e if it comes too late to be resolved.
func (t *Timer) keep(c Context, e event, store func()) {
	t.mu.Lock()
	late := t.resolved
	if !late {
		store()
	}
	t.mu.Unlock()
	if late {
		c.destroy(e)
	}
}

func (t *Timer) countFailure(why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.resolved {
		return
	}
	if t.failures == nil {
		t.failures = map[string]int64{}
	}
	t.failures[why.Error()]++
}

// Resolve waits for the device, and returns the timings on the clock that now
// reads, and how many pairs failed for each reason. It destroys the events.
func (t *Timer) Resolve(now func() time.Duration) (timings []Timing, failures map[string]int64) {
	t.mu.Lock()
	pairs, failures := t.pairs, t.failures
	t.pairs, t.resolved = nil, true
	t.mu.Unlock()
	if failures == nil {
		failures = map[string]int64{}
	}

	r := resolver{now: now, anchors: map[Context]anchor{}}
	deadline := time.Now().Add(Patience)
	for _, p := range pairs {
		if p.to != 0 {
			_ = p.context.await(p.to, deadline, time.Millisecond) // resolve asks again
		}
	}
	for _, p := range pairs {
		if timing, err := r.resolve(p); err != nil {
			failures[err.Error()]++
		} else {
			timings = append(timings, timing)
		}
		p.context.destroy(p.from)
		p.context.destroy(p.to)
	}
	for c, a := range r.anchors {
		c.destroy(a.event)
	}
	return timings, failures
}

// anchor is one moment on both the device's clock and the host's.
type anchor struct {
	event event
	at    time.Duration
	err   error
}

type resolver struct {
	now     func() time.Duration
	anchors map[Context]anchor
}

func (r *resolver) resolve(p *pair) (Timing, error) {
	if p.to == 0 {
		return Timing{}, errNotEnded
	}
	length, err := p.context.elapsed(p.from, p.to)
	if err != nil {
		return Timing{}, err
	}
	a := r.anchor(p.context)
	if a.err != nil {
		return Timing{}, a.err
	}
	ago, err := p.context.elapsed(p.from, a.event)
	return Timing{p.context, p.stream, p.launch, a.at - ago, a.at - ago + length}, err
}

// anchor returns the context's anchor, which it makes once. It keeps the tightest of
// a few tries, as the host may be preempted in any one.
func (r *resolver) anchor(c Context) anchor {
	best, ok := r.anchors[c]
	if ok {
		return best
	}
	tightest := time.Hour
	for range 3 {
		before := r.now()
		e, err := c.recordAlone()
		if err == nil {
			err = c.await(e, time.Now().Add(Patience), 0)
		}
		after := r.now()
		if err != nil || after-before < tightest {
			c.destroy(best.event)
			best, tightest = anchor{e, after, err}, after-before
		} else {
			c.destroy(e)
		}
		if err != nil {
			break
		}
	}
	r.anchors[c] = best
	return best
}

// await returns when the device has reached e, or at the deadline. It polls, since
// cuEventSynchronize has no deadline.
func (c Context) await(e event, deadline time.Time, pause time.Duration) error {
	for {
		if err := c.query(e); !errors.Is(err, errNotReady) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
		runtime.Gosched()
	}
}
