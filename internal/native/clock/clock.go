// Package clock stamps ranges cheaply, and turns the stamps into times later.
//
// It reads the processor's counter where the kernel itself keeps time by it, and
// the ordinary monotonic clock anywhere else.
package clock

import (
	"sync"
	"sync/atomic"
	"time"
)

// Tick is a reading of the clock, or the difference between two.
type Tick int64

var (
	starting   sync.Once
	useCounter bool
	origin     Reading
)

// Start chooses the clock. It must happen before any other call; later ones do nothing.
func Start() { starting.Do(func() { start(kernelTrustsCounter()) }) }

func start(counter bool) {
	useCounter, origin = counter, Reading{Time: time.Now()}
	if counter {
		origin = Read()
	}
	latest.Store(&rate{from: origin, to: origin})
}

// Now reads the clock.
func Now() Tick {
	if useCounter {
		return readCounter()
	}
	return Tick(time.Since(origin.Time))
}

// Reading is one moment on both this clock and Go's.
type Reading struct {
	Tick Tick
	Time time.Time
}

// Read returns the present moment.
func Read() Reading {
	if !useCounter {
		now := time.Now()
		return Reading{Tick(now.Sub(origin.Time)), now}
	}
	// The goroutine may be preempted in any one try, so keep the tightest.
	var best Reading
	var tightest Tick
	for try := range 3 {
		before, now, after := readCounter(), time.Now(), readCounter()
		if try == 0 || after-before < tightest {
			best, tightest = Reading{before + (after-before)/2, now}, after-before
		}
	}
	return best
}

// Scale turns ticks into times.
type Scale struct {
	anchor    Reading
	nsPerTick float64
}

// Between returns the scale that is exact at both readings.
func Between(from, to Reading) Scale {
	if !useCounter || to.Tick <= from.Tick {
		return Scale{to, 1}
	}
	return Scale{to, float64(to.Time.Sub(from.Time)) / float64(to.Tick-from.Tick)}
}

// Duration converts a difference between ticks.
func (s Scale) Duration(ticks Tick) time.Duration { return time.Duration(float64(ticks) * s.nsPerTick) }

// Ticks is the inverse of [Scale.Duration].
func (s Scale) Ticks(d time.Duration) Tick { return Tick(float64(d) / s.nsPerTick) }

// Time converts a reading. It is most exact near the moment when the scale was made.
func (s Scale) Time(at Tick) time.Time { return s.anchor.Time.Add(s.Duration(at - s.anchor.Tick)) }

// rate is the stretch over which the counter's speed was last measured.
type rate struct {
	from, to Reading
	scale    Scale
}

var latest atomic.Pointer[rate]

// baseline is long enough to measure the counter's speed to a part in a million,
// and short enough to follow the kernel's corrections.
const baseline = 10 * time.Second

// Present returns a scale that is exact now.
func Present() Scale {
	last := latest.Load()
	next := &rate{from: last.from, to: Read()}
	if last.to.Time.Sub(last.from.Time) > 2*baseline {
		// Keep the later part of the stretch.
		next.from.Tick = last.to.Tick - last.scale.Ticks(baseline)
		next.from.Time = last.to.Time.Add(-baseline)
	}
	next.scale = Between(next.from, next.to)
	latest.Store(next)
	return next.scale
}

// Recent returns a scale that is good for durations up to now. It seldom reads a clock.
func Recent(now Tick) Scale {
	if last := latest.Load(); now-last.to.Tick < last.to.Tick-last.from.Tick {
		return last.scale
	}
	return Present()
}
