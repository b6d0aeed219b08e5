package why

import (
	"cmp"
	"slices"
	"time"
)

// Holdup is a stretch in which a goroutine of ours was ready, and did not run.
type Holdup struct {
	Stretch
	Cause Cause
	// Total says that none ran. Otherwise the processors were busy with others, for over [LongestTurn].
	Total bool
	// Idle says that the process used next to no processor time, so it was not the collector that held it up.
	Idle bool
}

// wasOnlyBusy reports whether the process went on working.
func (h Holdup) wasOnlyBusy() bool { return h.Cause == Starved && !h.Idle }

// LongestTurn is the most that one busy goroutine can keep another waiting.
const LongestTurn = 25 * time.Millisecond

// hops is how many goroutines may each have to queue before an answer from the network is read.
const hops = 3

// ofProcess adds up the time for which the process was held up, by asking at evenly spaced moments.
func (c *Case) ofProcess() Answer {
	const moments = 128
	looks, all := map[Cause]int{}, 0
	for _, s := range c.Stays {
		looks[s.Cause], all = looks[s.Cause]+s.Looks, all+s.Looks
	}
	stays := slices.DeleteFunc(slices.Clone(c.Stays), func(s Stay) bool { return looks[s.Cause] < EnoughLooks })
	step, lost := c.Window.Length()/moments, map[Cause]time.Duration{}
	for i := range moments {
		lost[c.causeAt(c.Window.From+time.Duration(i)*step+step/2, stays)] += step
	}
	a := Answer{Cause: Starved, For: lost[Starved] + lost[Throttled] + lost[GC]}
	// Each of the other two also shows as starvation.
	switch {
	case lost[Throttled] > lost[GC] && 6*lost[Throttled] >= a.For:
		a.Cause = Throttled
	case c.collectorWasBusy():
		a.Cause = GC
		// It keeps the watchdog from its looks too, so those that were taken stand for all of the time.
		if assists := c.assists(); looks[GC] > 0 && assists >= EnoughLooks {
			a.For = max(a.For, c.Window.Length()*time.Duration(assists)/time.Duration(all))
		}
	case 6*lost[GC] >= a.For:
		a.Cause = GC
	}
	return a
}

// collectorWasBusy reports whether the collector took more than the quarter of the processors that its own
// workers may. Unless the request was seen to assist, that must be clearly more.
func (c *Case) collectorWasBusy() bool {
	return 3*c.Collecting > c.Window.Length() || c.wasSeenToAssist() && 4*c.Collecting > c.Window.Length()
}

func (c *Case) wasSeenToAssist() bool {
	return slices.ContainsFunc(c.Stays, func(s Stay) bool { return s.Cause == GC })
}

// assists counts the looks that show a goroutine working for a busy collector, then or since the look before.
func (c *Case) assists() (looks int) {
	for _, s := range c.Stays {
		if looks += s.interrupted; s.Cause == GC {
			looks += s.Looks
		}
	}
	return looks
}

// causeAt returns what held the process up at one moment, or "".
func (c *Case) causeAt(t time.Duration, stays []Stay) (cause Cause) {
	for i := range stays {
		if s := &stays[i]; (Stretch{s.To - s.heldUpFor(), s.To}).has(t) {
			if cause = Starved; s.Cause == GC && (s.cpu == 0 || 2*s.cpu > s.Length()) {
				cause = GC
				break
			}
		}
	}
	for _, h := range c.Holdups {
		switch {
		case !h.has(t) || slices.ContainsFunc(c.Stays, func(s Stay) bool { return s.excuses(h, t) }):
		case h.Idle || h.Cause == Throttled:
			return h.Cause
		case h.wasOnlyBusy() && c.mayHaveSlept(h, t):
		case cause != GC:
			cause = h.Cause
		}
	}
	return cause
}

// mayHaveSlept reports whether the looks nearest to a moment found one wait. A busy process gets few looks,
// and a goroutine that sleeps loses nothing by it.
func (c *Case) mayHaveSlept(h Holdup, t time.Duration) bool {
	if len(c.Stays) == 0 {
		return false
	}
	distance := func(s Stay) time.Duration { return max(0, s.From-t, t-s.To) }
	nearest := slices.MinFunc(c.Stays, func(a, b Stay) int { return cmp.Compare(distance(a), distance(b)) })
	return nearest.IsOneWait() && (nearest.Cause != Network || t < nearest.To-hops*h.Length())
}

// heldUpFor returns how much of a stay was no fault of the goroutine's.
func (s *Stay) heldUpFor() time.Duration {
	switch {
	case s.Cause.IsProcessWide():
		return s.Weight
	case s.Cause == Running && s.cpu > 0: // the system ran other processes in its place
		return s.Length() - s.cpu
	default:
		return 0
	}
}

// excuses reports whether a hold-up made no difference to the goroutine at one moment.
func (s *Stay) excuses(h Holdup, t time.Duration) bool {
	switch {
	case s.Cause == Running:
		return !h.Total && Stretch{s.To - s.Weight, s.To}.has(t)
	case s.Cause.IsProcessWide():
		return false
	case h.Total || s.Cause != Network:
		return s.asleep.has(t)
	default:
		return Stretch{s.asleep.From, s.asleep.To - hops*h.Length()}.has(t)
	}
}
