package testtool

import (
	"flag"
	"math/rand/v2"
	"testing"
)

var (
	firstSeed  = flag.Uint64("property.seed", 1, "the seed of a property test's first check")
	checkCount = flag.Int("property.checks", 0, "how many checks a property test makes; 0 leaves it to the test")
)

// Check runs a property test: check is called that many times, each with a generator
// of the next seed. It stops at the first failure, and says how to repeat it.
// Under -short it makes a fifth of the checks.
func Check(t *testing.T, checks int, check func(*rand.Rand)) {
	t.Helper()
	if *checkCount > 0 {
		checks = *checkCount
	} else if testing.Short() {
		checks = (checks + 4) / 5
	}
	seed := *firstSeed
	defer func() {
		if seed < *firstSeed+uint64(checks) {
			t.Logf("to repeat this check: -property.seed=%d -property.checks=1", seed)
		}
	}()
	for ; seed < *firstSeed+uint64(checks); seed++ {
		check(rand.New(rand.NewPCG(seed, 0)))
		if t.Failed() {
			return
		}
	}
}

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Several returns from 1 to most results of draw.
func Several[T any](r *rand.Rand, most int, draw func() T) []T {
	items := make([]T, 1+r.IntN(most))
	for i := range items {
		items[i] = draw()
	}
	return items
}
