package rate

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const ms = time.Millisecond

func TestNoStretchOfTimeHasMoreThanItsRate(t *testing.T) {
	testtool.Check(t, 20, func(r *rand.Rand) {
		var l Limiter
		var now time.Duration
		places, kinds := float64(Burst), testtool.Pick[uint64](r, 1, 10, 1e6)
		for range 20_000 {
			passed := time.Duration(r.ExpFloat64() * float64(2*ms))
			if r.IntN(5000) == 0 {
				passed = time.Minute
			}
			now, places = now+passed, min(Burst, places+passed.Seconds()*PerSecond)
			c := Claim{Kind: Kind{Name: r.Uint64N(kinds)}, Length: time.Duration(r.Int64N(1e9)), Snapshot: r.IntN(10) == 0}
			c.Threshold = c.Length / 2 * time.Duration(r.IntN(2))
			if l.Grant(now, c) {
				places--
			}
			if places < -1e-6 || len(l.shares) > maxKinds {
				t.Fatalf("at %v there are %v places and %d kinds", now, places, len(l.shares))
			}
		}
	})
}

// flood makes each kind claim so many times a second for five minutes, and returns what was granted after the first.
func flood(l *Limiter, perSecond []float64, claim func(r *rand.Rand, kind int) Claim) [][]Claim {
	r, granted := rand.New(rand.NewPCG(1, 0)), make([][]Claim, len(perSecond))
	for now := time.Duration(0); now < 5*time.Minute; now += ms {
		for kind, rate := range perSecond {
			if r.Float64() >= rate/1000 {
				continue
			}
			c := claim(r, kind)
			c.Name = uint64(kind)
			if l.Grant(now, c) && now >= time.Minute {
				granted[kind] = append(granted[kind], c)
			}
		}
	}
	return granted
}

func TestHeavyKindsShareEvenly(t *testing.T) {
	for name, claim := range map[string]func(*rand.Rand, int) Claim{
		"equal lengths": func(*rand.Rand, int) Claim { return Claim{Length: ms} },
		"one has varied lengths": func(r *rand.Rand, kind int) Claim {
			if kind == 0 {
				return Claim{Length: time.Duration(r.ExpFloat64() * r.ExpFloat64() * 1e9)}
			}
			return Claim{Length: ms}
		},
		"one is far past its percentile": func(_ *rand.Rand, kind int) Claim {
			if kind == 1 {
				return Claim{Length: 40 * ms, Threshold: ms}
			}
			return Claim{Length: ms}
		},
	} {
		for kind, granted := range flood(new(Limiter), []float64{1000, 200, 50, 20}, claim) {
			if each := float64(len(granted)) / 240; each < 1.8 || each > 3.3 {
				t.Errorf("%s: kind %d has %.1f a second, want about 2.5", name, kind, each)
			}
		}
	}
}

func TestTheWorstGoFirst(t *testing.T) {
	worst, granted := 0, 0
	for _, c := range flood(new(Limiter), []float64{500}, func(r *rand.Rand, _ int) Claim {
		return Claim{Length: time.Duration((1 + r.ExpFloat64()) * 1e8)}
	})[0] {
		if granted++; c.Length > 400*ms { // the slowest 5%
			worst++
		}
	}
	if granted < 2300 || worst < granted*3/4 {
		t.Errorf("%d of %d are among the worst", worst, granted)
	}
}

func TestAFloodJustPastThePercentileLeavesRoom(t *testing.T) {
	var l Limiter
	flood(&l, []float64{50}, func(r *rand.Rand, _ int) Claim {
		return Claim{Length: 10*ms + time.Duration(r.Int64N(2e6)), Threshold: 10 * ms}
	})
	for n := range 30 {
		if !l.Grant(5*time.Minute, Claim{Length: 200 * ms, Threshold: 10 * ms}) {
			t.Fatalf("only %d worse ones are granted", n)
		}
	}
}

func TestSnapshotsAreAFewOfEachKind(t *testing.T) {
	for kind, granted := range flood(new(Limiter), []float64{1000, 10}, func(*rand.Rand, int) Claim { return Claim{Length: ms, Snapshot: true} }) {
		if len(granted) < 3 || len(granted) > 4 {
			t.Errorf("kind %d has %d in four minutes, want one a minute", kind, len(granted))
		}
	}
}
