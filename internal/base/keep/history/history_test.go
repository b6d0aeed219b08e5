package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func lognormal(sigma float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return math.Exp(sigma * r.NormFloat64()) }
}

// mixture is narrow, apart from a share that takes factor times as long.
func mixture(share float64, factor func(*rand.Rand) float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 {
		if r.Float64() < share {
			return factor(r) * lognormal(0.2)(r)
		}
		return lognormal(0.2)(r)
	}
}

func TestAPercentileKeepsItsShare(t *testing.T) {
	testtool.Slow(t)
	fifty := func(*rand.Rand) float64 { return 50 }
	for name, draw := range map[string]func(*rand.Rand) float64{
		"exponential": (*rand.Rand).ExpFloat64, "lognormal 0.5": lognormal(0.5), "lognormal 1": lognormal(1), "lognormal 2": lognormal(2),
		"10% slow": mixture(0.1, fifty), "2% slow": mixture(0.02, fifty), "1% slow": mixture(0.01, fifty), "0.5% slow": mixture(0.005, fifty),
		"jitter": mixture(0.03, func(r *rand.Rand) float64 { return 1 + 30*r.Float64() }),
	} {
		for _, c := range []struct {
			percent   float64
			perSecond int
		}{{99, 10}, {99, 5000}, {90, 10}, {99.9, 5000}} {
			const n = 100_000
			r, h, kept := rand.New(rand.NewPCG(1, 0)), New(c.percent), 0.0
			for i := range n {
				length := time.Duration(draw(r) * float64(time.Millisecond))
				if limit := h.Threshold(); limit > 0 && length > limit {
					kept++
				}
				h.Add(time.Duration(float64(i)*1e9/float64(c.perSecond)), length)
			}
			share, want := 100*kept/n, 100-c.percent
			t.Logf("%s at %d a second: p%v keeps %.2f%%", name, c.perSecond, c.percent, share)
			if share < 0.7*want || share > 1.35*want {
				t.Errorf("want about %.1f%%", want)
			}
		}
	}
}

func TestASlowdownJustAfterJitterIsNotUsual(t *testing.T) {
	h, now, jitter := New(99), time.Duration(0), time.Millisecond
	add := func(length time.Duration) {
		now += length
		h.Add(now, length)
	}
	for i := range 400 {
		if i >= 340 && i%8 == 0 {
			jitter += jitter / 10 // so that each exceeds the percentile
			add(jitter)
		}
		add(time.Millisecond)
	}
	for range 100 {
		add(time.Second)
	}
	if got := h.Threshold(); got == 0 || got > 10*time.Millisecond {
		t.Error("the threshold is", got)
	}
}

func TestBucketsCoverEveryLength(t *testing.T) {
	testtool.Check(t, 1000, func(r *rand.Rand) {
		length := time.Duration(math.Pow(float64(longest), r.Float64()))
		from, to := bucketStart(bucketOf(length)), bucketStart(bucketOf(length)+1)
		if length < from || length >= to || to-from > max(unit, from/32) {
			t.Errorf("%v is in the bucket from %v to %v", length, from, to)
		}
	})
}

func TestAHistoryIsBounded(t *testing.T) {
	r, h := rand.New(rand.NewPCG(1, 0)), New(99)
	anyLength := func() time.Duration { return time.Duration(math.Pow(float64(time.Hour), r.Float64())) }
	totals := make([]*culprit.Total, 600)
	for i := range totals {
		totals[i] = &culprit.Total{Key: tree.Key{Name: fmt.Sprint(i)}, Calls: 1}
		if i%2 == 0 {
			totals[i].Key = tree.Key{Name: "GET", Peer: fmt.Sprint(i)}
		}
	}
	before := testtool.Heap()
	for i := range 1000 {
		for _, total := range totals {
			total.Longest = anyLength()
		}
		h.Add(time.Duration(i)*time.Second, anyLength())
		h.Learn(time.Duration(i)*time.Second, 0, false, totals)
	}
	grown := testtool.Heap() - before
	t.Logf("%d KiB", grown>>10)
	if grown > 400<<10 {
		t.Error("want at most 400 KiB")
	}
	runtime.KeepAlive(h)
	runtime.KeepAlive(totals)
}
