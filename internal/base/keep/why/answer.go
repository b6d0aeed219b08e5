package why

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// The attributes of a root that has an answer, and of an inferred span.
const (
	CauseKey = attribute.Key("rangebridge.why")
	AtKey    = attribute.Key("rangebridge.why_at")
)

// Holdup is a stretch in which a goroutine of ours was ready, and did not run.
type Holdup struct {
	Stretch
	Cause Cause
	// Total says that none ran. Otherwise the processors were busy with others.
	Total bool
}

// LongestTurn is the most that one busy goroutine can keep another waiting.
const LongestTurn = 40 * time.Millisecond

// Case is a slow request.
type Case struct {
	// Lost is how much longer than usual it took, somewhere in Window.
	Window Stretch
	Lost   time.Duration
	// Stays are those in the culprit's self time or, if there is no culprit, all.
	Stays   []Stay
	Holdups []Holdup
	// Self and UsualSelf are the culprit's, or 0. Open says that it has yet to end.
	Self, UsualSelf time.Duration
	Open            bool
}

// Answer is why a request was slow. The zero Answer says nothing.
type Answer struct {
	Cause Cause
	At    string
	For   time.Duration
}

// Answer blames the whole process if that lost at least half of the time, or nearly all of a time so
// short that any busy process may lose half. Otherwise it says where the culprit mostly was.
func (c *Case) Answer() Answer {
	if a := c.ofProcess(); a.For > 0 && a.For >= max(c.Lost/2, min(LongestTurn, c.Lost/5*4)) {
		return a
	}
	return c.ofCulprit()
}

func (c *Case) ofCulprit() Answer {
	type tally struct {
		looks  int
		weight time.Duration
	}
	tallies := map[Answer]tally{}
	var most Answer
	var all time.Duration
	for _, s := range c.Stays {
		site := Answer{Cause: s.Cause, At: s.At}
		tallies[site], all = tally{tallies[site].looks + s.Looks, tallies[site].weight + s.Weight}, all+s.Weight
		if tallies[site].weight > tallies[most].weight {
			most = site
		}
	}
	t := tallies[most]
	// A glimpse says little of a call that has ended, and may be of the part that was as usual.
	// Of one that hangs, it says where.
	glimpse := !c.Open && (t.weight < c.Self/4 || t.weight < c.UsualSelf)
	if c.Self == 0 || t.looks < EnoughLooks || 2*t.weight <= all || glimpse || most.Cause.IsProcessWide() {
		return Answer{}
	}
	most.For = min(t.weight, c.Self)
	return most
}

// ofProcess adds up the time for which the process was held up, by asking at evenly spaced moments.
func (c *Case) ofProcess() Answer {
	const moments = 128
	looks := map[Cause]int{}
	for _, s := range c.Stays {
		looks[s.Cause] += s.Looks
	}
	stays := slices.DeleteFunc(slices.Clone(c.Stays), func(s Stay) bool { return looks[s.Cause] < EnoughLooks })
	step, lost := c.Window.Length()/moments, map[Cause]time.Duration{}
	for i := range time.Duration(moments) {
		lost[c.causeAt(c.Window.From+i*step+step/2, stays)] += step
	}
	a := Answer{Cause: Starved, For: lost[Starved] + lost[Throttled] + lost[GC]}
	// Each of the other two also shows as starvation.
	if 6*max(lost[Throttled], lost[GC]) >= a.For {
		if a.Cause = GC; lost[Throttled] > lost[GC] {
			a.Cause = Throttled
		}
	}
	return a
}

// causeAt returns what held the process up at one moment, or "".
func (c *Case) causeAt(t time.Duration, stays []Stay) (cause Cause) {
	for i := range stays {
		if s := &stays[i]; (Stretch{s.To - s.heldUpFor(), s.To}).has(t) {
			if cause = Starved; s.Cause == GC {
				return GC
			}
		}
	}
	for _, h := range c.Holdups {
		// With no looks, a short wait for a processor may have been for the request's own work.
		counts := h.has(t) && (h.Total || h.Length() > LongestTurn || len(c.Stays) > 0)
		if counts && !slices.ContainsFunc(c.Stays, func(s Stay) bool { return s.excuses(h, t) }) {
			if cause = h.Cause; cause != Starved {
				return cause
			}
		}
	}
	return cause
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
	// hops is how many goroutines may each have to queue before a wait ends, as for an HTTP answer.
	const hops = 3
	switch {
	case s.Cause == Running:
		return !h.Total && Stretch{s.To - s.Weight, s.To}.has(t)
	case s.Cause.IsProcessWide():
		return false
	case h.Total || s.Cause == Sleep || s.Cause == Syscall || s.Cause == Native:
		return s.asleep.has(t)
	default:
		return Stretch{s.asleep.From, s.asleep.To - hops*h.Length()}.has(t)
	}
}
