package compare

import (
	"slices"
	"time"
)

// stallFactor is how many times its median a time may be. The rest of it is stalled.
const stallFactor = 5

// stalls adds up the stalled time in one run. Units that stall side by side are one stall,
// as one pause of the machine, or the queue that it leaves, holds up all of them.
type stalls struct {
	total time.Duration
	// worst is the longest stall, and worstAt the start of its first unit.
	worst, worstAt time.Duration
}

func (s *series) stalls() (found stalls) {
	limit := stallFactor * slices.Sorted(slices.Values(s.times))[(len(s.times)-1)/2]
	// These are of the latest stall.
	var length, start, end time.Duration
	for i, d := range s.times {
		if d <= limit {
			continue
		}
		if length == 0 || s.starts[i] >= end {
			length, start = 0, s.starts[i]
		}
		length, end = length+d-limit, max(end, s.ends[i])
		found.total += d - limit
		if length > found.worst {
			found.worst, found.worstAt = length, start
		}
	}
	return found
}
