package cuda_test

import (
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/cuda"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// resolve resolves on a clock that starts at began.
func resolve(timer *cuda.Timer, began time.Time) ([]cuda.Timing, map[string]int64) {
	return timer.Resolve(func() time.Duration { return time.Since(began) })
}

func TestTimingsAreOnTheHostsClock(t *testing.T) {
	for name, variants := range map[string][]string{"alone": nil, "beside a capture": {"CAPTURE"}} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				var timer cuda.Timer
				began := time.Now()
				timer.Begin(7, 42)()
				timings, failures := resolve(&timer, began)
				if len(timings) != 1 || len(failures) != 0 {
					t.Fatalf("timings %v, failures %v", timings, failures)
				}
				// The stand-in's clock is an hour ahead, and it takes 5 ms to reach an event.
				if got := timings[0]; got.Stream != 7 || got.Launch != 42 || got.Start < 0 || got.End > time.Since(began)+time.Millisecond ||
					got.End-got.Start < 4999*time.Microsecond {
					t.Errorf("got %+v after %v", got, time.Since(began))
				}
			}, testtool.CUDA(variants...))
		})
	}
}

func TestNoEventJoinsAGraph(t *testing.T) {
	const capturing, blockedByACapture = 0xCA, 0xB1
	testtool.Run(t, func() {
		var timer cuda.Timer
		timer.Begin(capturing, 0)()
		timer.Begin(blockedByACapture, 0)()
		_, failures := resolve(&timer, time.Now())
		testtool.Want(t, "failures", failures, map[string]int64{
			"the stream is capturing a graph":                   1,
			"the stream waits on one that is capturing a graph": 1,
		})
	}, testtool.CUDA())
}

func TestEveryEventIsDestroyed(t *testing.T) {
	testtool.Run(t, func() {
		var timer cuda.Timer
		timer.Begin(0, 0)()
		endLate := timer.Begin(0, 1)
		resolve(&timer, time.Now())
		endLate()
		timer.Begin(0, 2)()
		testtool.Want(t, "stopping", testtool.Must(cuda.ContextOf(0)).Profile(false), nil)
	}, testtool.CUDA()).WantOutput(t, "stop with 0 events and 0 references")
}

func TestPairsPastTheCapAreCounted(t *testing.T) {
	const invalid = 0x1000
	testtool.Run(t, func() {
		var timer cuda.Timer
		for range cuda.MaxPairs + 3 {
			timer.Begin(invalid, 0)()
		}
		_, failures := resolve(&timer, time.Now())
		testtool.Want(t, "pairs past the cap", failures["a window holds 100000 timings"], 3)
	}, testtool.CUDA())
}
