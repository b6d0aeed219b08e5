package flight

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/flight/internal/holdup"
	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	// scanEvery is how often the watchdog searches for late requests, while any is young or busy.
	scanEvery = 15 * time.Millisecond
	// It knows of maxCandidates requests at most, and checks checksPerScan of them each time.
	maxCandidates = 4096
	checksPerScan = 128
	// maxLate caps the requests that it looks at, so that in a crowd some get enough looks.
	// The last quarter of the places are for names that have few.
	maxLate = 64
	// looksPerSecond caps the looks, of which lookBurst may be saved up.
	looksPerSecond = 2000
	lookBurst      = 200
	// A request that needs no look for longer than restAfter is left to the recorder's loop, which offers it again.
	restAfter = 50 * time.Millisecond

	never = time.Duration(math.MaxInt64)
)

// watchdog looks at the goroutines of late requests. It sleeps until a request begins, and again
// once all that are running are old and still.
type watchdog struct {
	*recorder
	holdups *holdup.Monitor
	// looker is nil until its trial has passed.
	looker atomic.Pointer[goroutine.Looker]
	timer  *time.Timer
	awake  atomic.Bool
	// sleepersAt is how long after the recorder began a late request was last seen asleep in a wait of its own.
	sleepersAt atomic.Int64
	// leftCalls has only the diversions from a call that was left open.
	diversions, leftCalls diversions

	mu      sync.Mutex
	offered []*request
	// looksLeft was last topped up at toppedUp. It is negative after a large request.
	looksLeft float64
	toppedUp  time.Time
	// confirming is the time until which the looks for snapshots have used up their share.
	confirming time.Time

	// Only its goroutine uses the rest. Both lists are queues.
	candidates, late []*watched
	nextScan         time.Time
}

var badWhySetting diag.Once

// startWatchdog returns nil if there is to be none.
func startWatchdog(ctx context.Context, rec *recorder) *watchdog {
	on, err := why.Enabled()
	if err != nil {
		badWhySetting.Warnf("%v", err)
	}
	diag.Flight.NoLooks.Store("")
	if !on {
		diag.Flight.NoLooks.Store(why.EnvVar + " is off")
	}
	if !on || !rec.usesTicks || timeSource.unwatched {
		return nil
	}
	w := &watchdog{recorder: rec, holdups: holdup.NewMonitor(rec.began), timer: time.NewTimer(never)}
	background.Go(func() { w.run(ctx) })
	return w
}

func (w *watchdog) run(ctx context.Context) {
	defer w.timer.Stop()
	// The trial waits for a processor many times over, and hold-ups must be seen meanwhile.
	background.Go(func() {
		looker, err := goroutine.NewLooker()
		if w.looker.Store(looker); err != nil {
			diag.Flight.NoLooks.Store(err.Error())
		}
	})
	w.holdups.Forget()
	for {
		select {
		case <-w.timer.C:
			w.sleep(w.round())
		case <-ctx.Done():
			return
		}
	}
}

// wake starts the scans, for a request that has just begun. w may be nil. Do not call it in a synctest bubble.
func (w *watchdog) wake() {
	if w != nil && !w.awake.Load() && w.judge.Load().Rules().Timed() && w.awake.CompareAndSwap(false, true) {
		w.sleep(scanEvery)
	}
}

func (w *watchdog) sleep(d time.Duration) {
	if d != never {
		w.holdups.Sleep(d)
		w.timer.Reset(d)
		return
	}
	w.holdups.Rest()
	w.awake.Store(false)
	if w.gather(); len(w.candidates) > 0 { // they came after the last scan, and found it awake
		w.wake()
	}
}

// offer makes a candidate of an old request that may be late by now. w may be nil.
func (w *watchdog) offer(r *request) {
	if w == nil || r.inOtherBubble || r.isWatched.Load() || !w.judge.Load().Rules().Timed() {
		return
	}
	w.mu.Lock()
	if len(w.offered) < checksPerScan && r.isWatched.CompareAndSwap(false, true) {
		w.offered = append(w.offered, r)
	}
	w.mu.Unlock()
	w.wake()
}

// gather makes candidates of the requests that were offered, or have begun since the last time.
func (w *watchdog) gather() {
	room := maxCandidates - len(w.candidates)
	if room <= 0 {
		return
	}
	w.mu.Lock()
	for _, r := range w.offered {
		w.candidates = append(w.candidates, &watched{request: r})
	}
	w.offered = nil
	w.mu.Unlock()
	w.requests.takeNew(room, func(r *request) {
		if !r.inOtherBubble && r.isWatched.CompareAndSwap(false, true) {
			w.candidates = append(w.candidates, &watched{request: r})
		}
	})
}

// round does what is due, and returns how long to sleep.
func (w *watchdog) round() time.Duration {
	round, stopped := w.holdups.Wake()
	if stopped {
		return why.LookEvery // a goroutine whose wait ended meanwhile has yet to be woken
	}
	now := time.Now()
	if !now.Before(w.nextScan) {
		w.nextScan = now.Add(scanEvery - time.Millisecond)
		w.scan(now)
	}
	sleep, queued := w.lookAtLate(now, round)
	if queued || round.Late >= holdup.Noticeable {
		w.holdups.TimeQueue()
	}
	if len(w.candidates)+len(w.late) == 0 {
		return never
	}
	return max(why.LookEvery, min(sleep, w.nextScan.Sub(now)+time.Millisecond))
}

// scan moves the candidates that are late to their list. The newest are checked first.
func (w *watchdog) scan(now time.Time) {
	known := len(w.candidates)
	w.gather()
	if known > checksPerScan {
		w.candidates = slices.Concat(w.candidates[known:], w.candidates[:known])
	}
	for left, checks := len(w.candidates), 0; left > 0 && checks < checksPerScan; left-- {
		c := w.candidates[0]
		w.candidates[0], w.candidates = nil, w.candidates[1:]
		s := c.check(w, now)
		if s != needsNoWatch { // those that have ended must not keep the rest waiting
			checks++
		}
		if s == isLate && !w.hasPlaceFor(c) {
			s = needsNoWatch
		}
		w.enqueue(c, s)
	}
}

func (w *watchdog) hasPlaceFor(c *watched) bool {
	alike := 0
	for _, other := range w.late {
		if other.lateName == c.lateName {
			alike++
		}
	}
	return len(w.late) < maxLate/4*3 || len(w.late) < maxLate && alike < 4
}

func (w *watchdog) enqueue(c *watched, s watchState) {
	switch s {
	case isLate:
		w.late = append(w.late, c)
	case mayBeLateSoon:
		w.candidates = append(w.candidates, c)
	default:
		c.isWatched.Store(false)
	}
}

// lookAtLate returns how soon the next look is due, and whether a goroutine was waiting for a processor.
func (w *watchdog) lookAtLate(now time.Time, round why.Round) (next time.Duration, queued bool) {
	next = never
	waiting, late := w.late, len(w.late)
	w.late = make([]*watched, 0, late)
	for len(waiting) > 0 && w.spend(now, 0) {
		c, s := waiting[0], isLate
		waiting = waiting[1:]
		if c.due.Sub(now) < why.LookEvery/2 {
			if s = c.check(w, now); s == isLate {
				s = c.look(w, now, round, late)
				queued = queued || c.queued
			}
		}
		if w.enqueue(c, s); s == isLate && !c.awaitsScan {
			next = min(next, c.due.Sub(now))
		}
	}
	if len(waiting) > 0 { // they go first, once a few looks have been saved up
		w.late, next = slices.Concat(waiting, w.late), 2*why.LookEvery
	}
	return next, queued
}

// sawSleepersSince reports whether a late request has been seen asleep in a wait of its own since then.
func (w *watchdog) sawSleepersSince(then time.Time) bool {
	return time.Duration(w.sleepersAt.Load()) > max(0, then.Sub(w.began))
}

// spend takes that many looks from the allowance, and reports whether any are left.
func (w *watchdog) spend(now time.Time, looks int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.After(w.toppedUp) {
		w.looksLeft, w.toppedUp = min(lookBurst, w.looksLeft+now.Sub(w.toppedUp).Seconds()*looksPerSecond), now
	}
	w.looksLeft -= float64(looks)
	return w.looksLeft > 0
}

// mayConfirm reports whether there is time for the looks of a snapshot, which hold up the recorder's loop.
// They get a quarter of its time, and may run two seconds ahead of that.
func (w *watchdog) mayConfirm(justTook time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.confirming = now.Add(max(0, w.confirming.Sub(now)) + 4*justTook)
	return w.confirming.Sub(now) < 2*time.Second
}
