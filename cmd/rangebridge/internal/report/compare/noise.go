package compare

import (
	"cmp"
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
	// A slowdown in only a part of the run counts if it holds for partShare of the run's
	// time, and is by partFactor.
	partShare, partFactor = 1.0 / 3, 1.5
	// overdueShare is how much overdue ranges must add to the mean request to count by themselves.
	overdueShare = 0.1
	// leastChange is about what recording a range costs.
	leastChange = float64(time.Microsecond)
)

// estimate is one time in one run, in nanoseconds for each unit.
type estimate struct {
	mean, calls float64
	// low and high are the means of a fast stretch and a slow one. A sixth or so of the
	// stretches lie beyond each, so that a stall moves neither.
	low, high float64
	// held is a mean that periods reach for partShare of the run, and peak that of a slow period.
	// Both are 0 if there are too few periods.
	held, peak float64
	// overdue is the part of mean that is in overdue ranges.
	overdue float64
	// stalled is the part of mean that is in stalls, and repeated that part without the worst stall.
	stalled, repeated float64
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
	held, peak := slowLevels(s.periods())
	stalls := s.stalls()
	return estimate{
		stalled: float64(stalls.total) / float64(units), repeated: float64(stalls.total-stalls.worst) / float64(units),
		held: held * frequency / (1 + chance), peak: peak * frequency * (1 + chance), overdue: float64(s.overdue) / float64(units),
		mean: total / float64(units), calls: float64(s.calls) / float64(units), samples: n,
		low: means[beyond] / (1 + chance), high: means[len(means)-1-beyond] * (1 + chance),
	}
}

// period is a part of a run by the clock. Stretches have equal numbers of units, so they
// give little weight to a slow time in which few units get done.
type period struct {
	length time.Duration
	// mean is that of the units that began in it.
	mean float64
}

// periods cuts the series into equal times. One in which no unit began joins the one before.
func (s *series) periods() (periods []period) {
	last := slices.Max(s.ends)
	width := (last-s.starts[0])/stretches + 1
	slot := func(i int) time.Duration { return (s.starts[i] - s.starts[0]) / width }
	for from, to := 0, 0; from < len(s.times); from = to {
		var sum float64
		for ; to < len(s.times) && slot(to) == slot(from); to++ {
			sum += float64(s.times[to])
		}
		end := last
		if to < len(s.times) {
			end = s.starts[to]
		}
		periods = append(periods, period{end - s.starts[from], sum / float64(to-from)})
	}
	return periods
}

// slowLevels returns [estimate.held] and [estimate.peak]. Neither is set by the three slowest
// periods, so that a stall moves neither however long it is.
func slowLevels(periods []period) (held, peak float64) {
	const setAside = 3
	if len(periods) <= setAside {
		return 0, 0
	}
	slices.SortFunc(periods, func(a, b period) int { return cmp.Compare(b.mean, a.mean) })
	var total, covered float64
	for _, p := range periods {
		total += float64(p.length)
	}
	for i, p := range periods {
		held, covered = p.mean, covered+float64(p.length)
		if i >= setAside && covered >= partShare*total {
			break
		}
	}
	return held, periods[setAside].mean
}

// exceeds reports whether e is longer than other by more than noise would make it.
// whole is the length of the request, and least the smallest share that counts.
func (e estimate) exceeds(other estimate, whole, least float64) bool {
	growth := e.mean - other.mean
	if growth < leastChange || growth <= least*other.mean {
		return false
	}
	if e.overdue-2*other.overdue > overdueShare*whole {
		return true
	}
	// One stall may be the machine's doing. The others must explain half of the least change.
	if e.repeated-2*other.stalled > max(least/2, smallShare)*whole {
		return true
	}
	if growth < smallShare*whole || min(e.samples, other.samples) < minUnits {
		return e.low >= 2*other.high
	}
	return e.low > other.high*(1+least/2) || e.held > max(other.high, other.peak)*max(partFactor, 1+least)
}
