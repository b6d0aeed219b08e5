package compare

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// maxSuspects caps the slower rows that are searched for one that waits for another.
const maxSuspects = 12

// putCausesFirst moves a slower row below the one that it probably waits for. When a
// stage under a lock slows down, the queue for the lock grows by more than the stage.
func putCausesFirst(rows []*Row, current *run) {
	n := 0
	for n < min(len(rows), maxSuspects) && rows[n].Verdict == Slower {
		n++
	}
	if n < 2 {
		return
	}
	suspects := rows[:n]
	activities := current.activities(suspects)
	// From the bottom up, so that each row passes only rows that are in their places.
	for i := n - 2; i >= 0; i-- {
		waiter := suspects[i]
		cause := slices.IndexFunc(suspects[i+1:], func(r *Row) bool {
			return activities[waiter] != nil && activities[r] != nil && activities[waiter].waitsFor(activities[r])
		})
		if cause >= 0 {
			cause += i + 1
			waiter.WaitsFor = suspects[cause].Name
			copy(suspects[i:cause], suspects[i+1:cause+1])
			suspects[cause] = waiter
		}
	}
}

type interval struct{ start, end time.Duration }

// activity is when a row's ranges ran their own code.
type activity struct {
	row *Row
	// intervals are in order of start, and may overlap. busy is their union.
	intervals, busy []interval
	// total is the length of intervals, and crowd how many overlap on average.
	total, crowd float64
}

// activities leaves out the rows of GPU time.
func (r *run) activities(rows []*Row) map[*Row]*activity {
	byName, byRow := map[string]*activity{}, map[*Row]*activity{}
	for _, row := range rows {
		if row.Measure == selfTime {
			byRow[row] = &activity{row: row}
			byName[row.Name] = byRow[row]
		}
	}
	r.EachSelfInterval(func(rng int32, start, end time.Duration) {
		if a := byName[r.Ranges[rng].Guard]; a != nil && r.unitOf[rng] != profile.None {
			a.intervals = append(a.intervals, interval{start, end})
		}
	})
	for _, a := range byRow {
		slices.SortFunc(a.intervals, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
		for _, next := range a.intervals {
			if last := len(a.busy) - 1; last >= 0 && next.start <= a.busy[last].end {
				a.busy[last].end = max(a.busy[last].end, next.end)
			} else {
				a.busy = append(a.busy, next)
			}
		}
		a.total = max(length(a.intervals), 1)
		a.crowd = a.total / max(length(a.busy), 1)
	}
	return byRow
}

func length(intervals []interval) (total float64) {
	for _, i := range intervals {
		total += float64(i.end - i.start)
	}
	return total
}

// timeDuring returns how much of a's time passed while other was running.
func (a *activity) timeDuring(other *activity) float64 {
	// before has the time for which other ran before each of its busy intervals.
	before := make([]time.Duration, len(other.busy)+1)
	for i, b := range other.busy {
		before[i+1] = before[i] + b.end - b.start
	}
	ranUntil := func(t time.Duration) time.Duration {
		i, _ := slices.BinarySearchFunc(other.busy, t, func(b interval, t time.Duration) int { return cmp.Compare(b.end, t) })
		if i == len(other.busy) {
			return before[i]
		}
		return before[i] + max(0, t-other.busy[i].start)
	}
	var total float64
	for _, i := range a.intervals {
		total += float64(ranUntil(i.end) - ranUntil(i.start))
	}
	return total
}

// waitsFor reports whether a's growth looks like time spent waiting for cause.
func (a *activity) waitsFor(cause *activity) bool {
	during, growth := a.timeDuring(cause), a.row.addedTime()
	// At least half of the growth must pass while the cause runs, and the cause's own
	// growth, paid by each range that waits, must be enough to explain that half.
	if during < growth/2 || cause.row.addedTime()*a.crowd < growth/2 {
		return false
	}
	// So far the same is often true the other way round.
	switch causeShare := cause.timeDuring(a) / cause.total; {
	case a.crowd > 1.25*cause.crowd: // waiters pile up
		return true
	case cause.crowd > 1.25*a.crowd:
		return false
	case !maps.Equal(a.row.kinds, cause.row.kinds): // a request waits through the whole of its batch
		return causeShare > 0.9
	default: // a lock is often held with nobody waiting, but nobody waits while it is free
		return during/a.total > causeShare
	}
}
