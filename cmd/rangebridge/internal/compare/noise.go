package compare

import (
	"math"
	"slices"
	"time"
)

// DefaultNoise is the least change that counts, since two runs of one build differ by
// more than either shows within itself.
const DefaultNoise = 0.1

const (
	// stretches is how many parts a run is cut into. Neighbouring requests are slowed
	// by the same things, so it is stretches that vary freely, and not requests.
	stretches = 20
	// minUnits is the fewest requests that show how much a time varies.
	minUnits = 5
	// A name that changes its request by less than smallShare must double or halve:
	// a few microseconds vary with caches and clock speed.
	smallShare = 0.01
	// leastChange is about what recording a range costs.
	leastChange = float64(time.Microsecond)
)

// estimate is one time in one run, in nanoseconds for each unit.
type estimate struct {
	mean, calls float64
	// low and high are the means of a fast stretch and a slow one. A sixth or so of the
	// stretches lie beyond each, so that a stall moves neither.
	low, high float64
	// samples is the number of units that have any of the time.
	samples int
}

// newEstimate spreads a series, which may be nil, over a number of units.
func newEstimate(s *series, units int) estimate {
	if s == nil {
		return estimate{}
	}
	n := len(s.times)
	frequency := float64(n) / float64(units)
	means := make([]float64, min(n, stretches))
	var total float64
	for i := range means {
		stretch := s.times[n*i/len(means) : n*(i+1)/len(means)]
		var sum float64
		for _, d := range stretch {
			sum += float64(d)
		}
		means[i], total = sum/float64(len(stretch))*frequency, total+sum
	}
	slices.Sort(means)
	beyond := (len(means) - 1) / 5
	// How many of the units have the name is chance too: this is twice its standard error.
	chance := 2 * math.Sqrt((1-frequency)/float64(n))
	return estimate{
		mean: total / float64(units), calls: float64(s.calls) / float64(units), samples: n,
		low: means[beyond] / (1 + chance), high: means[len(means)-1-beyond] * (1 + chance),
	}
}

// exceeds reports whether e is longer than other by more than noise would make it.
// whole is the length of the request, and least the smallest share that counts.
func (e estimate) exceeds(other estimate, whole, least float64) bool {
	growth := e.mean - other.mean
	if growth < leastChange || growth <= least*other.mean {
		return false
	}
	if growth < smallShare*whole || min(e.samples, other.samples) < minUnits {
		return e.low >= 2*other.high
	}
	return e.low > other.high*(1+least/2)
}
