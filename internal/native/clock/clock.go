// Package clock stamps ranges cheaply, and turns the stamps into real time.
//
// It reads the processor's counter where the kernel itself keeps time by it, and the
// runtime's monotonic clock anywhere else. The fake time of testing/synctest affects neither.
package clock

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
	_ "unsafe" // for go:linkname
)

// Tick is a reading of the clock, or the difference between two.
type Tick int64

const (
	// refreshEvery is how long a scale is used. It is enough to measure the counter's speed
	// to a few parts in a million.
	refreshEvery = 10 * time.Millisecond
	// calibration is how long it takes to measure that speed afresh.
	calibration = 200 * time.Microsecond
	// tolerance is how far the speed may seem to change before a suspend is the likelier cause.
	tolerance = 0.005
)

var (
	starting   sync.Once
	useCounter bool
	latest     atomic.Pointer[Scale]

	// A package is initialized outside any synctest bubble.
	epoch, epochNanos = time.Now(), nanotime()
)

// nanotime is the monotonic clock. The runtime promises to keep this name.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// Start chooses the clock. It must happen before any reading; later calls do nothing.
func Start() { starting.Do(func() { start(kernelTrustsCounter()) }) }

func start(counter bool) {
	useCounter = counter
	latest.Store(calibrate())
}

// Now reads the clock.
func Now() Tick {
	if useCounter {
		return readCounter()
	}
	return Tick(nanotime())
}

// Uptime returns how long after the start of the program t is. ok is false for a time with no
// monotonic reading, such as one that was parsed or that comes from a synctest bubble.
func Uptime(t time.Time) (uptime time.Duration, ok bool) {
	return t.Sub(epoch), t != t.Round(0) //nolint:staticcheck // Round strips only that reading, which == compares
}

// Reading is one moment on both this clock and the monotonic one.
type Reading struct {
	Tick   Tick
	uptime time.Duration
}

// Read returns the present moment.
func Read() Reading {
	// The goroutine may be preempted in any one try, so keep the tightest.
	var best Reading
	tightest := Tick(math.MaxInt64)
	for range 3 {
		before, now, after := Now(), nanotime(), Now()
		if after-before < tightest {
			best, tightest = Reading{before + (after-before)/2, time.Duration(now - epochNanos)}, after-before
		}
	}
	return best
}

// Scale turns ticks into times.
type Scale struct {
	anchor    Reading
	nsPerTick float64
}

// Duration converts a difference between ticks.
func (s *Scale) Duration(ticks Tick) time.Duration {
	return time.Duration(float64(ticks) * s.nsPerTick)
}

// Between returns the scale for the ticks between two readings.
func Between(from, to Reading) *Scale {
	if s, recent := measure(from, to), Recent(to.Tick); s.agreesWith(recent) {
		return s
	}
	return latest.Load()
}

func measure(from, to Reading) *Scale {
	return &Scale{to, float64(to.uptime-from.uptime) / float64(to.Tick-from.Tick)}
}

// agreesWith is false if the machine was suspended meanwhile: the monotonic clock then
// stands still, while the counter goes on or starts again.
func (s *Scale) agreesWith(other *Scale) bool {
	return math.Abs(s.nsPerTick/other.nsPerTick-1) < tolerance
}

func calibrate() *Scale {
	from := Read()
	for {
		if to := Read(); to.uptime-from.uptime >= calibration {
			return measure(from, to)
		}
	}
}

// Recent returns the scale for a tick that was just read. It seldom reads a clock.
func Recent(now Tick) *Scale {
	s := latest.Load()
	if s.Duration(now-s.anchor.Tick).Abs() < refreshEvery {
		return s
	}
	return s.refresh()
}

func (s *Scale) refresh() *Scale {
	now := Read()
	if s.Duration(now.Tick-s.anchor.Tick).Abs() < refreshEvery {
		return s // it was the caller's tick that was old
	}
	next := measure(s.anchor, now)
	if !next.agreesWith(s) {
		next = calibrate()
	}
	latest.Store(next)
	return next
}

// Uptime converts a tick that was just read, as [Uptime] converts a time.
func (t Tick) Uptime() time.Duration {
	s := latest.Load()
	since := s.Duration(t - s.anchor.Tick)
	if since <= -refreshEvery || since >= refreshEvery {
		s = s.refresh()
		since = s.Duration(t - s.anchor.Tick)
	}
	return s.anchor.uptime + since
}
