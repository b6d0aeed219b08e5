package why

import (
	"cmp"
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
	// Total says that none ran. Otherwise the processors were busy with others, for over [LongestTurn].
	Total bool
	// Idle says that the process used next to no processor time, so it was not the collector that held it up.
	Idle bool
}

// wasOnlyBusy reports whether the process went on working.
func (h Holdup) wasOnlyBusy() bool { return h.Cause == Starved && !h.Idle }

// LongestTurn is the most that one busy goroutine can keep another waiting.
const LongestTurn = 25 * time.Millisecond

const (
	// hops is how many goroutines may each have to queue before an answer from the network is read.
	hops = 3
	// A call that has not ended is hung in its last wait, once that has lasted for hungAfter.
	hungAfter = time.Second
)

// Case is a slow request.
type Case struct {
	// Lost is how much longer than usual it took, somewhere in Window.
	Window Stretch
	Lost   time.Duration
	// Stays are those in the culprit's self time or, if there is no culprit, all.
	Stays   []Stay
	Holdups []Holdup
	// Collecting is for how long the collector's work in Window would have taken all the processors.
	Collecting time.Duration
	// Unseen says that the request got no look in the first half of Window, and OthersSlept that a late
	// request was meanwhile seen asleep in a wait of its own.
	Unseen, OthersSlept bool
	// Self and UsualSelf are those of the culprit's calls that lost the time, or 0. Open says that it has yet to end.
	Self, UsualSelf time.Duration
	Open            bool
}

// Answer is why a request was slow. The zero Answer says nothing.
type Answer struct {
	Cause Cause
	At    string
	For   time.Duration
	// Doubtful says that the process may be to blame, so that no range should be.
	Doubtful bool
}

// Answer blames the whole process if that lost at least half of the time, or nearly all of a time so
// short that any busy process may lose half. Otherwise it says where the culprit mostly was.
func (c *Case) Answer() Answer {
	enough := max(1, c.Lost/2, min(2*LongestTurn, c.Lost/5*4))
	if a := c.ofProcess(); a.For >= enough {
		// A process that is only busy does not slow a request that is asleep.
		sure := *c
		sure.Holdups = slices.DeleteFunc(slices.Clone(c.Holdups), Holdup.wasOnlyBusy)
		if c.Unseen && (c.OthersSlept || c.Lost < 4*LongestTurn) && sure.ofProcess().For < enough {
			return Answer{Doubtful: true}
		}
		return a
	}
	if a := c.ofCulprit(); !c.loadMayExplain(a) {
		return a
	}
	return Answer{Doubtful: true}
}

// loadMayExplain reports whether the culprit may only seem slow because the process was busy. a is what
// the looks say of it.
func (c *Case) loadMayExplain(a Answer) bool {
	switch {
	case a.Cause == Running: // it may have been seen between its many short assists
		return c.collectorWasBusy() && c.assists() > 0
	case a.Cause.needsOthers():
		return c.wasLoaded() && slices.ContainsFunc(c.Holdups, func(h Holdup) bool { return h.wasOnlyBusy() && hops*h.Length() > a.For })
	case a.Cause == "":
		ownWait := func(s Stay) bool { return s.Looks > 1 && s.IsOneWait() && !s.Cause.needsOthers() }
		return (c.wasLoaded() || c.wasSeenToAssist()) && !slices.ContainsFunc(c.Stays, ownWait)
	default:
		return false
	}
}

// wasLoaded reports whether the process was held up for a good part of the lost time, whatever the request did.
func (c *Case) wasLoaded() bool {
	return c.collectorWasBusy() || 3*(&Case{Window: c.Window, Holdups: c.Holdups}).ofProcess().For > c.Lost
}

func (c *Case) ofCulprit() Answer {
	if c.Open && len(c.Stays) > 0 {
		last := slices.MaxFunc(c.Stays, func(a, b Stay) int { return cmp.Compare(a.To, b.To) })
		if last.IsSure() && last.IsOneWait() && last.Length() >= hungAfter {
			return Answer{Cause: last.Cause, At: last.At, For: min(last.Weight, c.Self)}
		}
	}
	if a := c.mostly(func(s Stay) Answer { return Answer{Cause: s.Cause, At: s.At} }); a.Cause != "" {
		return a
	}
	return c.mostly(func(s Stay) Answer { return Answer{Cause: s.Cause} })
}

// mostly returns the answer, of those that the stays give, that most of the time went to.
func (c *Case) mostly(answerOf func(Stay) Answer) Answer {
	type tally struct {
		looks  int
		weight time.Duration
	}
	tallies := map[Answer]tally{}
	var most Answer
	var all time.Duration
	for _, s := range c.Stays {
		a := answerOf(s)
		tallies[a], all = tally{tallies[a].looks + s.Looks, tallies[a].weight + s.Weight}, all+s.Weight+s.unsure
		if tallies[a].weight > tallies[most].weight {
			most = a
		}
	}
	t := tallies[most]
	// Of a call that has ended, what was seen may be the part that was as usual. Of one that hangs, a glimpse says where.
	glimpse := !c.Open && t.weight-c.UsualSelf < (c.Self-c.UsualSelf)/4
	if c.Self == 0 || t.looks < EnoughLooks || 2*t.weight <= all || glimpse || most.Cause.IsProcessWide() {
		return Answer{}
	}
	most.For = min(t.weight, c.Self)
	return most
}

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
