// Package why works out what held a request up, from looks at its goroutines and from the times
// at which the whole process was held up. It has no lock and reads no clock.
package why

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// Cause is a value of rangebridge.why.
type Cause string

// What a goroutine does, and then what is done to the whole process.
const (
	Lock    Cause = "lock"
	Channel Cause = "channel"
	Wait    Cause = "wait"
	Sleep   Cause = "sleep"
	Network Cause = "network"
	Syscall Cause = "syscall"
	Native  Cause = "native"
	Running Cause = "running"

	Starved   Cause = "starved"
	Throttled Cause = "throttled"
	GC        Cause = "gc"
)

// IsProcessWide reports whether no range is to blame.
func (c Cause) IsProcessWide() bool { return c == Starved || c == Throttled || c == GC }

// needsOthers reports whether such a wait usually ends only once other goroutines have had their turns.
func (c Cause) needsOthers() bool { return c == Network || c == Wait || c == Channel }

const (
	// EnoughLooks is how many looks must agree before anything is said.
	EnoughLooks = 3
	// LookEvery is the shortest time between two looks at one request.
	LookEvery = 4 * time.Millisecond
	// timerError is how late an idle processor may wake a goroutine.
	timerError = 1500 * time.Microsecond
	// maxStays caps a log. The lightest goes first.
	maxStays = 256
)

// Site is where a goroutine was, and why. Two agree if their Cause and At do.
type Site struct {
	Cause Cause
	// Name is for its span, and At is the user's line. At and Stack may be empty.
	Name, At string
	// IsPool says that it is a Wait for a connection or a semaphore.
	IsPool bool
	Call   Call
	Stack  []uintptr
	// StackTrace returns Stack as text. It is set if that is not empty.
	StackTrace func() string
}

// Call is what a goroutine does with a traced HTTP or gRPC call.
type Call uint8

const (
	// NoCall is for one that is outside all of them.
	NoCall Call = iota
	// MakingCall is in its latest call, until that first returns.
	MakingCall
	// UsingCall is in a response's body or in a stream, which may be of any call that is open.
	UsingCall
)

// The sites that have no stack.
var (
	RunningSite = &Site{Cause: Running, Name: string(Running)}
	starvedSite = &Site{Cause: Starved, Name: string(Starved)}
)

// Stretch is a span of time.
type Stretch struct{ From, To time.Duration }

// Length is negative if the stretch is empty.
func (s Stretch) Length() time.Duration { return s.To - s.From }

func (s Stretch) has(t time.Duration) bool { return s.From <= t && t <= s.To }

// Shift returns the stretch that much later.
func (s Stretch) Shift(by time.Duration) Stretch { return Stretch{s.From + by, s.To + by} }

// Look is one look at the goroutine of an open range.
type Look struct {
	Goroutine uint64
	Range     tree.Ref
	// HasChild says that a range under it was open: on another goroutine, or a call that it had left.
	HasChild bool
	// LeftCall says that its latest range is a call, and that it was not surely in that.
	LeftCall bool
	// Site is nil if the look says nothing.
	Site *Site
	// Queued says that it was waiting for a processor. Turn changes whenever it has run.
	Queued bool
	Turn   uint8
}

// Stay is a run of looks at one range that agree.
type Stay struct {
	*Site
	Range    tree.Ref
	HasChild bool
	LeftCall bool
	Looks    int
	// Stretch goes from the first look to the last. Weight is the time that the looks stand
	// for, which reaches back towards the look before the first.
	Stretch
	Weight time.Duration
	// unsure is the time that they would stand for besides, if it were not as likely spent running.
	unsure time.Duration
	// asleep is the longest time in which the goroutine never ran. It may begin in an earlier stay.
	asleep Stretch
	// interrupted counts the looks that found it running, but after far more turns than preemption explains.
	interrupted int
	// cpu is the processor time that the whole process used from the first look to the last.
	cpu time.Duration
}

// IsSure reports whether the stay is worth telling by itself.
func (s *Stay) IsSure() bool { return s.Looks >= EnoughLooks && s.Weight > s.unsure }

// IsOneWait reports whether the goroutine was parked for a reason of its own, and mostly did not run.
func (s *Stay) IsOneWait() bool {
	return s.Cause != Running && !s.Cause.IsProcessWide() && 2*s.asleep.Length() >= s.Length()
}

// Shift returns the stay that much later.
func (s Stay) Shift(by time.Duration) Stay {
	s.Stretch, s.asleep = s.Stretch.Shift(by), s.asleep.Shift(by)
	return s
}

// Log holds the looks at one request. The zero Log is empty.
type Log struct {
	Stays []*Stay
	// last has the latest look at each goroutine of the latest round.
	last []trail
}

type trail struct {
	Look
	at, cpu, asleepSince time.Duration
	stay                 *Stay
}

// Round is when some looks were taken.
type Round struct {
	// Late is how much later than it was meant to be.
	At, Late time.Duration
	// CPU is the processor time of the process so far, and Processors how many goroutines can run at once.
	CPU        time.Duration
	Processors int
}

// Add takes in one round of looks.
func (l *Log) Add(round Round, looks []Look) {
	var few [4]trail
	trails, working := few[:0], 0
	for i, look := range looks {
		trails = append(trails, trail{at: round.At})
		if j := slices.IndexFunc(l.last, func(t trail) bool { return t.Goroutine == look.Goroutine }); j >= 0 {
			trails[i] = l.last[j]
		}
		if look.Site == RunningSite && !look.isStillQueued(&trails[i]) {
			working++
		}
	}
	for i, look := range looks {
		switch {
		case !look.isStillQueued(&trails[i]), look.Site != nil && look.Site.Cause == GC:
		case working >= round.Processors: // it waits for the request's own work
			look.Site = RunningSite
		default:
			look.Site = starvedSite
		}
		if look.Site != nil || look.Queued {
			trails[i] = l.follow(&trails[i], look, round)
		}
	}
	l.last = append(l.last[:0], trails...)
}

func (l *Look) isStillQueued(before *trail) bool {
	return l.Queued && before.Queued && l.Turn == before.Turn
}

func (l *Log) follow(before *trail, look Look, round Round) trail {
	t := trail{Look: look, at: round.At, cpu: round.CPU, asleepSince: round.At}
	if t.Site == nil {
		return t
	}
	gap, cpu, hasRun := t.at-before.at, t.cpu-before.cpu, t.Turn != before.Turn
	weight, s := gap, before.stay
	agrees := s != nil && s.Range == t.Range && s.Cause == t.Site.Cause && s.At == t.Site.At
	if agrees && !hasRun {
		t.asleepSince = before.asleepSince
	}
	if agrees && s.HasChild == t.HasChild && s.LeftCall == t.LeftCall {
		s.cpu += cpu
	} else {
		s = &Stay{Site: t.Site, Range: t.Range, HasChild: t.HasChild, LeftCall: t.LeftCall, Stretch: Stretch{From: t.at}}
		if l.add(s); hasRun || !t.Queued {
			weight = min(gap, 2*LookEvery)
		}
	}
	// With no processor to spare, looks are taken just when a goroutine has stopped to wait, however briefly.
	if hasRun && s.Cause != Running && !s.Cause.IsProcessWide() {
		unsure := min(weight, max(0, cpu-time.Duration(round.Processors-1)*gap))
		if round.Late > timerError {
			unsure = weight
		}
		weight, s.unsure = weight-unsure, s.unsure+unsure
	}
	if turns := t.Turn - before.Turn; s.Cause == Running && gap > 0 && time.Duration(turns) > 2+gap/LookEvery {
		s.interrupted++
	}
	s.Looks++
	s.To, s.Weight, t.stay = t.at, s.Weight+weight, s
	if asleep := (Stretch{t.asleepSince, t.at}); asleep.Length() > s.asleep.Length() {
		s.asleep = asleep
	}
	return t
}

func (l *Log) add(s *Stay) {
	if len(l.Stays) == maxStays {
		older := l.Stays[:maxStays/4*3] // the newest may yet grow
		i := slices.Index(older, slices.MinFunc(older, func(a, b *Stay) int { return cmp.Compare(a.Weight, b.Weight) }))
		l.Stays = slices.Delete(l.Stays, i, i+1)
	}
	l.Stays = append(l.Stays, s)
}

// Stayed returns for how long every goroutine of the latest round has been where it is. It is 0
// while one has too few looks there. A goroutine of which nothing was ever seen does not count.
func (l *Log) Stayed(now time.Duration) time.Duration {
	least := now
	for _, t := range l.last {
		switch {
		case t.stay != nil && t.stay.Looks >= EnoughLooks:
			least = min(least, t.stay.Length())
		case t.stay != nil || t.Queued:
			return 0
		}
	}
	return least
}

// IsAsleep reports whether every goroutine of the latest round had stayed in one wait since the round before.
func (l *Log) IsAsleep() bool {
	mayBeAwake := func(t trail) bool { return t.stay == nil || t.Queued || t.asleepSince == t.at || !t.stay.IsOneWait() }
	return len(l.last) > 0 && !slices.ContainsFunc(l.last, mayBeAwake)
}

// Take removes the stays that match, and returns them.
func (l *Log) Take(matches func(*Stay) bool) (taken []*Stay) {
	l.last = slices.DeleteFunc(l.last, func(t trail) bool { return t.stay != nil && matches(t.stay) })
	l.Stays = slices.DeleteFunc(l.Stays, func(s *Stay) bool {
		if matches(s) {
			taken = append(taken, s)
		}
		return matches(s)
	})
	return taken
}

// In matches the stays of one range.
func In(r tree.Ref) func(*Stay) bool { return func(s *Stay) bool { return s.Range == r } }

// Put adds stays as those of a range, that much later.
func (l *Log) Put(stays []*Stay, r tree.Ref, shift time.Duration) {
	for _, s := range stays {
		*s = s.Shift(shift)
		s.Range = r
		l.add(s)
	}
}

// Bytes estimates the memory that the log keeps alive.
func (l *Log) Bytes() int {
	n := len(l.last) * int(unsafe.Sizeof(trail{}))
	for _, s := range l.Stays {
		n += int(unsafe.Sizeof(*s)+unsafe.Sizeof(*s.Site)) + 8*len(s.Stack)
	}
	return n
}
