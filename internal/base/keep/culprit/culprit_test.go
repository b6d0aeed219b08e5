package culprit

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const ms = time.Millisecond

// stalled returns n ranges of 1 ms, one after another or one inside another. The last takes an hour more.
func stalled(n int, deep bool) *tree.Flat {
	length := time.Duration(n)*ms + time.Hour
	f := &tree.Flat{Ranges: []tree.Range{{End: length}}}
	for i := 1; i < n; i++ {
		r := tree.Range{Key: tree.Key{Name: fmt.Sprint("step", i%20)}, Start: time.Duration(i) * ms, End: time.Duration(i+1) * ms}
		if deep {
			r.Parent = int32(i - 1)
		}
		if deep || i == n-1 {
			r.End = length
		}
		f.Ranges = append(f.Ranges, r)
	}
	return f
}

func BenchmarkCulprit(b *testing.B) {
	for _, shape := range []string{"flat", "deep"} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				f, calls := stalled(n, shape == "deep"), n/20
				usual := Usual{Self: time.Duration(calls) * ms, PerCall: ms, Calls: float64(calls), MostCalls: float64(calls), Stall: 50 * ms}
				for b.Loop() {
					if found, _ := Analyze(f, func(tree.Key) Usual { return usual }).OfRequest(time.Duration(n) * ms); found.Range != n-1 {
						b.Fatalf("the culprit is %+v", found)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/range")
			})
		}
	}
}

// WithTimestamp lets a program give its spans any times.
func TestAnyTimesGiveFiguresThatFit(t *testing.T) {
	testtool.Check(t, 2000, func(r *rand.Rand) {
		anyTime := func() time.Duration { return time.Duration(r.IntN(300)-50) * ms }
		f := &tree.Flat{Ranges: []tree.Range{{End: 200 * ms, Open: r.IntN(4) == 0}}}
		for i := range r.IntN(12) {
			key := tree.Key{Name: testtool.Pick(r, "a", "b", ""), Peer: testtool.Pick(r, "", "x")}
			f.Ranges = append(f.Ranges, tree.Range{Key: key, Start: anyTime(), End: anyTime(), Parent: int32(r.IntN(i + 1)), Open: r.IntN(8) == 0})
		}
		a := Analyze(f, func(tree.Key) Usual {
			return testtool.Pick(r, Usual{}, Usual{Self: ms, PerCall: ms, Calls: 1, MostCalls: 1, Stall: 50 * ms}, Usual{Detached: true})
		})
		for i, c := range a.calls {
			if c.critical < 0 || c.critical > c.self || c.self > c.length() || c.length() > 200*ms {
				t.Errorf("range %d is %+v", i, c)
			}
		}
		if found, ok := a.OfRequest(10 * ms); ok && (!a.calls[found.Range].awaited || found.Calls < 1) {
			t.Errorf("the culprit is %+v", found)
		}
	})
}
