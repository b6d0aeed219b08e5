package profile_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSelfTimesAgreeWithCountingEachNanosecond(t *testing.T) {
	testtool.Check(t, 300, func(r *rand.Rand) {
		p, start := &profile.Profile{}, time.Duration(0)
		for i := range 1 + r.IntN(20) {
			start += time.Duration(r.IntN(4))
			p.Ranges = append(p.Ranges, profile.Range{Start: start, End: start + time.Duration(r.IntN(30)), Parent: int32(r.IntN(i+1) - 1)})
		}
		want := make([]time.Duration, len(p.Ranges))
		for i, rng := range p.Ranges {
			for at := rng.Start; at < rng.End; at++ {
				if !slices.ContainsFunc(p.Ranges, func(c profile.Range) bool { return c.Parent == int32(i) && c.Start <= at && at < c.End }) {
					want[i]++
				}
			}
		}
		testtool.Want(t, "self times", p.SelfTimes(), want)
	})
}
