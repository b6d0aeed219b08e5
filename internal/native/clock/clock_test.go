package clock

import (
	"testing"
	"time"
)

// wantTrueTimes times a sleep with both clocks.
func wantTrueTimes(t *testing.T) {
	t.Helper()
	const slack = 200 * time.Microsecond
	opened := Read()
	before, _ := Uptime(time.Now())
	from := Now()
	began := from.Uptime()
	time.Sleep(20 * time.Millisecond)
	to := Now()
	ended := to.Uptime()
	after, _ := Uptime(time.Now())
	for _, length := range []time.Duration{ended - began, Recent(to).Duration(to - from), Between(opened, Read()).Duration(to - from)} {
		if length < 20*time.Millisecond-slack || length > after-before+slack || began < before-slack || ended > after+slack {
			t.Errorf("%v from %v, but Go measured %v from %v", length, began, after-before, before)
		}
	}
}

func TestTicksConvertToGoTimes(t *testing.T) {
	for name, counter := range map[string]bool{"ordinary": false, "as the kernel says": kernelTrustsCounter()} {
		t.Run(name, func(t *testing.T) {
			start(counter)
			wantTrueTimes(t)
		})
	}
}

func TestTimesAreTrueAfterASuspend(t *testing.T) {
	for name, jump := range map[string]time.Duration{"the counter went on": time.Hour, "briefly": time.Second, "it started again": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			start(kernelTrustsCounter())
			opened, before := Read(), *latest.Load()
			ticks := Tick(float64(jump) / before.nsPerTick)
			opened.Tick -= ticks
			before.anchor.Tick -= ticks
			latest.Store(&before)
			wantTrueTimes(t)
			if across := Between(opened, Read()); !across.agreesWith(&before) {
				t.Errorf("a tick takes %v ns across the suspend, and took %v", across.nsPerTick, before.nsPerTick)
			}
		})
	}
}

func TestOnlyAMonotonicTimeHasAnUptime(t *testing.T) {
	_, live := Uptime(time.Now())
	if _, parsed := Uptime(time.Unix(1e9, 0)); !live || parsed {
		t.Errorf("the present: %v; a parsed time: %v", live, parsed)
	}
}
