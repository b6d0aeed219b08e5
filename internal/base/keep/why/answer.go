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

// A call that has not ended is hung in its last wait, once that has lasted for hungAfter.
const hungAfter = time.Second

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
