package why

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

const ms = time.Millisecond

var (
	lock   = &Site{Cause: Lock, At: "a.go:1"}
	other  = &Site{Cause: Lock, At: "a.go:2"}
	nap    = &Site{Cause: Sleep, At: "a.go:3"}
	call   = &Site{Cause: Network, At: "a.go:4"}
	assist = &Site{Cause: GC}
)

// part is a time in which a goroutine is seen at one site, every 4 ms.
type part struct {
	from, to time.Duration
	site     *Site
	// runs says that it has had a turn before each look, and offCPU that the process uses no processor.
	runs, queued, offCPU bool
	processors           int
	// assists is how many more turns it has had before each look.
	assists uint8
}

func staysOf(parts ...part) (stays []Stay) {
	var log Log
	var turn uint8
	cpu := time.Second
	for _, p := range parts {
		turn++
		for at := p.from; at <= p.to; at += LookEvery {
			if turn += p.assists; p.runs {
				turn++
			}
			if cpu += ms / 4; !p.offCPU {
				cpu += LookEvery
			}
			log.Add(Round{At: at, CPU: cpu, Processors: cmp.Or(p.processors, 4)}, []Look{{Goroutine: 1, Site: p.site, Turn: turn, Queued: p.queued}})
		}
	}
	for _, s := range log.Stays {
		stays = append(stays, *s)
	}
	return stays
}

func stop(from, to time.Duration, cause Cause) []Holdup {
	return []Holdup{{Stretch: Stretch{from, to}, Cause: cause, Total: true}}
}

// queues is waits for a processor of that length, one after another.
func queues(each time.Duration) (list []Holdup) {
	for at := time.Duration(0); at < 200*ms; at += each {
		list = append(list, Holdup{Stretch: Stretch{at, at + each}, Cause: Starved})
	}
	return list
}

func TestAnswers(t *testing.T) {
	whole := func(site *Site) []Stay { return staysOf(part{from: 8 * ms, to: 196 * ms, site: site}) }
	again := func(site *Site) []Stay { return staysOf(part{from: 8 * ms, to: 196 * ms, site: site, runs: true}) }
	betweenAssists := part{from: 8 * ms, to: 196 * ms, site: RunningSite, assists: 20}
	for name, c := range map[string]struct {
		Case
		want Site
	}{
		"one wait":                    {Case{Stays: whole(lock)}, *lock},
		"many at one line":            {Case{Stays: again(call)}, *call},
		"two looks":                   {Case{Open: true, Stays: staysOf(part{to: 4 * ms, site: lock})}, Site{}},
		"three looks at a hang":       {Case{Open: true, Stays: staysOf(part{to: 8 * ms, site: lock})}, *lock},
		"a glimpse of a stall":        {Case{Stays: staysOf(part{to: 8 * ms, site: lock})}, Site{}},
		"no longer than usual":        {Case{UsualSelf: 120 * ms, Stays: staysOf(part{from: 130 * ms, to: 196 * ms, site: RunningSite})}, Site{}},
		"mostly one line":             {Case{Stays: staysOf(part{to: 48 * ms, site: other}, part{from: 52 * ms, to: 196 * ms, site: lock})}, *lock},
		"three lines alike":           {Case{Stays: staysOf(part{to: 64 * ms, site: other}, part{from: 68 * ms, to: 132 * ms, site: call}, part{from: 136 * ms, to: 196 * ms, site: nap})}, Site{}},
		"three lines of a kind":       {Case{Stays: staysOf(part{to: 64 * ms, site: other}, part{from: 68 * ms, to: 132 * ms, site: lock}, part{from: 136 * ms, to: 196 * ms, site: &Site{Cause: Lock}})}, Site{Cause: Lock}},
		"its usual wait":              {Case{UsualSelf: 90 * ms, Stays: staysOf(part{from: 100 * ms, to: 196 * ms, site: nap})}, Site{}},
		"brief waits amid work":       {Case{Stays: staysOf(part{to: 196 * ms, site: nap, runs: true, processors: 1})}, Site{}},
		"waits on one processor":      {Case{Stays: staysOf(part{to: 196 * ms, site: call, runs: true, processors: 1, offCPU: true})}, *call},
		"a lock behind a queue":       {Case{Stays: whole(lock), Holdups: queues(100 * ms)}, *lock},
		"naps that end late":          {Case{Stays: again(nap), Holdups: queues(30 * ms)}, Site{Cause: Starved}},
		"stopped":                     {Case{Holdups: stop(10*ms, 195*ms, Starved)}, Site{Cause: Starved}},
		"stopped briefly":             {Case{Holdups: stop(10*ms, 70*ms, Starved)}, Site{}},
		"a wait outlasts a stop":      {Case{Stays: whole(lock), Holdups: stop(20*ms, 170*ms, Starved)}, *lock},
		"a stop amid work":            {Case{Stays: again(RunningSite), Holdups: stop(20*ms, 170*ms, Throttled)}, Site{Cause: Throttled}},
		"a pause":                     {Case{Holdups: slices.Concat(stop(20*ms, 170*ms, Starved), stop(20*ms, 170*ms, GC))}, Site{Cause: GC}},
		"stopped inside a pause":      {Case{Holdups: append(stop(20*ms, 170*ms, GC), Holdup{Stretch{20 * ms, 170 * ms}, Starved, true, true})}, Site{Cause: Starved}},
		"assisting with no core":      {Case{Stays: staysOf(part{to: 196 * ms, site: assist, offCPU: true})}, Site{Cause: Starved}},
		"its own busy loop":           {Case{Stays: again(RunningSite), Holdups: queues(30 * ms)}, *RunningSite},
		"long queues, no looks":       {Case{Holdups: queues(100 * ms)}, Site{Cause: Starved}},
		"a wait in a busy one":        {Case{Stays: whole(call), Holdups: queues(26 * ms)}, *call},
		"a wait behind a queue":       {Case{Stays: whole(call), Holdups: queues(100 * ms)}, Site{Cause: Starved}},
		"a sleep behind a queue":      {Case{Stays: whole(nap), Holdups: queues(100 * ms)}, *nap},
		"never given a turn":          {Case{Stays: staysOf(part{to: 196 * ms, queued: true})}, Site{Cause: Starved}},
		"others have the cores":       {Case{Stays: staysOf(part{to: 196 * ms, site: RunningSite, offCPU: true})}, Site{Cause: Starved}},
		"assisting":                   {Case{Stays: again(assist)}, Site{Cause: GC}},
		"many short assists":          {Case{Stays: staysOf(part{site: assist}, betweenAssists), Collecting: 60 * ms}, Site{Cause: GC}},
		"perhaps assists":             {Case{Stays: staysOf(betweenAssists), Collecting: 100 * ms}, Site{}},
		"many turns, no collector":    {Case{Stays: staysOf(part{site: assist}, betweenAssists), Collecting: 40 * ms}, *RunningSite},
		"a loop beside a collector":   {Case{Stays: again(RunningSite), Collecting: 100 * ms}, *RunningSite},
		"a lock beside a collector":   {Case{Stays: whole(lock), Collecting: 100 * ms}, *lock},
		"queues behind a collector":   {Case{Holdups: queues(100 * ms), Collecting: 100 * ms}, Site{Cause: GC}},
		"queues beside its workers":   {Case{Holdups: queues(100 * ms), Collecting: 50 * ms}, Site{Cause: Starved}},
		"a lock seen late in a queue": {Case{Stays: staysOf(part{from: 130 * ms, to: 196 * ms, site: lock}), Holdups: queues(100 * ms)}, *lock},
		"unseen beside sleepers":      {Case{Unseen: true, OthersSlept: true, Holdups: queues(100 * ms)}, Site{}},
		"unseen, with no sleepers":    {Case{Unseen: true, Holdups: queues(100 * ms)}, Site{Cause: Starved}},
		"unseen in a stop":            {Case{Unseen: true, OthersSlept: true, Holdups: stop(10*ms, 195*ms, Throttled)}, Site{Cause: Throttled}},
	} {
		c.Window.To, c.Lost, c.Self = 200*ms, 200*ms-c.UsualSelf, 200*ms
		if got := c.Answer(); got.Cause != c.want.Cause || got.At != c.want.At || got.For > 200*ms || (got.For == 0) != (got.Cause == "") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestNoRangeIsBlamedForWhatLoadMayExplain(t *testing.T) {
	seen := func(site *Site) []Stay { return staysOf(part{from: 8 * ms, to: 12 * ms, site: site}) }
	for name, c := range map[string]struct {
		Case
		doubtful bool
	}{
		"short and unseen":            {Case{Window: Stretch{To: 60 * ms}, Unseen: true, Holdups: queues(100 * ms)}, true},
		"a glimpse of a call":         {Case{Stays: seen(call), Holdups: queues(80 * ms)[1:2]}, true},
		"the same, with no load":      {Case{Stays: seen(call)}, false},
		"the same, amid collections":  {Case{Stays: seen(call), Collecting: 100 * ms}, true},
		"a glimpse of a lock":         {Case{Stays: seen(lock), Holdups: queues(80 * ms)[1:2]}, false},
		"a call as long as its hops":  {Case{Stays: staysOf(part{to: 196 * ms, site: call}), Holdups: queues(80 * ms)[1:2]}, true},
		"a call that outlasts queues": {Case{Stays: staysOf(part{to: 196 * ms, site: call}), Holdups: queues(26 * ms)}, false},
	} {
		c.Window.To = cmp.Or(c.Window.To, 200*ms)
		c.Lost, c.Self = c.Window.To, c.Window.To
		if got := c.Answer(); got.Doubtful != c.doubtful || got.Cause.IsProcessWide() {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAHungCallIsWhereItWaitsNow(t *testing.T) {
	for lockedUntil, want := range map[time.Duration]Cause{3600 * ms: Sleep, 5000 * ms: Lock} {
		stays := staysOf(part{to: 3500 * ms, site: nap}, part{from: 3504 * ms, to: lockedUntil, site: lock})
		c := Case{Window: Stretch{To: lockedUntil}, Lost: lockedUntil, Self: lockedUntil, Open: true, Stays: stays}
		if got := c.Answer(); got.Cause != want {
			t.Errorf("after %v: %+v", lockedUntil, got)
		}
	}
}

func TestWhatStaysShowBesideACallThatMayBeLeftOpen(t *testing.T) {
	inCall, receive := &Site{Cause: Network, At: "get", Call: MakingCall}, &Site{Cause: Channel, At: "receive"}
	for name, c := range map[string]struct {
		first, then *Site
		until       time.Duration
		want        tree.Activity
	}{
		"the call is slow":                  {inCall, inCall, 100 * ms, tree.Unknown},
		"and the usual work follows":        {inCall, RunningSite, 150 * ms, tree.Unknown},
		"the caller waits for a lock":       {inCall, lock, 20 * ms, tree.Occupied},
		"or makes an untraced call":         {RunningSite, call, 20 * ms, tree.Occupied},
		"another goroutine may be reading":  {inCall, receive, 20 * ms, tree.Diverted},
		"the caller was busy for only part": {lock, receive, 60 * ms, tree.Diverted},
		"it was only held up":               {starvedSite, starvedSite, 100 * ms, tree.Unclear},
	} {
		var stays []*Stay
		for _, s := range staysOf(part{from: 8 * ms, to: c.until, site: c.first}, part{from: c.until, to: 196 * ms, site: c.then}) {
			stays = append(stays, &s)
		}
		if got := BesideOwnCall(Stretch{0, 200 * ms}, stays); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
		if got := BesideOwnCall(Stretch{200 * ms, 300 * ms}, stays); got != tree.Unclear {
			t.Errorf("%s: a later call gets %v", name, got)
		}
	}
}

func TestWhatStaysShowBesideAChild(t *testing.T) {
	in := func(site *Site) []*Stay {
		if site == nil {
			return nil
		}
		return []*Stay{&staysOf(part{from: 8 * ms, to: 196 * ms, site: site})[0]}
	}
	receive, acquire := &Site{Cause: Channel, At: "receive"}, &Site{Cause: Channel, At: "acquire"}
	whole := Stretch{0, 200 * ms}
	for name, c := range map[string]struct {
		parent, child *Site
		during        Stretch
		want          tree.Activity
	}{
		"it slept on":                {lock, nap, Stretch{0, 120 * ms}, tree.Blocked},
		"it woke at the end":         {lock, nap, whole, tree.Blocked},
		"no child ends a sleep":      {nap, nap, whole, tree.Occupied},
		"nor a call":                 {call, nap, whole, tree.Occupied},
		"it worked":                  {RunningSite, nap, Stretch{0, 120 * ms}, tree.Occupied},
		"it may then have waited":    {nap, nap, Stretch{0, 330 * ms}, tree.Diverted},
		"it began to wait late":      {lock, nap, Stretch{-100 * ms, 30 * ms}, tree.Diverted},
		"it got no look":             {nil, nap, whole, tree.Unclear},
		"it waits for a result":      {receive, nap, whole, tree.Unknown},
		"it may wait for several":    {&Site{Cause: Wait}, nap, Stretch{0, 120 * ms}, tree.Unknown},
		"it waits for a pool":        {&Site{Cause: Wait, IsPool: true}, nil, whole, tree.Blocked},
		"both wait in one place":     {acquire, acquire, whole, tree.Blocked},
		"both may wait for the same": {receive, acquire, whole, tree.Unclear},
	} {
		if got := Beside(c.during, in(c.parent), in(c.child)); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	for site, want := range map[*Site]tree.Activity{nil: tree.Unknown, receive: tree.Blocked, lock: tree.Blocked, call: tree.Occupied} {
		if got := Itself(in(site)); got != want {
			t.Errorf("%+v by itself: got %v, want %v", site, got, want)
		}
	}
}

func TestALogIsAsleepOnlyAfterTwoLooksAtOneWait(t *testing.T) {
	var log Log
	for i, c := range []struct {
		Look
		want bool
	}{{Look{}, false}, {Look{Site: lock}, false}, {Look{Site: lock}, true}, {Look{Site: lock, Turn: 1}, false}, {Look{Turn: 1, Queued: true}, false}} {
		if log.Add(Round{At: time.Duration(1+i) * LookEvery}, []Look{c.Look}); log.IsAsleep() != c.want {
			t.Errorf("after look %d: want %v", i, c.want)
		}
	}
}

func TestTheTimeIsWhatWasSeen(t *testing.T) {
	c := Case{Window: Stretch{To: 200 * ms}, Lost: 196 * ms, Self: 200 * ms, Stays: staysOf(part{from: 20 * ms, to: 180 * ms, site: lock})}
	if got := c.Answer().For; got != 160*ms {
		t.Error("seen for", got)
	}
}

func TestAFullLogKeepsItsLongestStay(t *testing.T) {
	var log Log
	for i := range 10 * maxStays {
		look := Look{Goroutine: 1, Site: lock}
		if i > 50 {
			look.Site, look.Range = call, tree.Ref{Index: 1, Serial: uint32(i)}
		}
		log.Add(Round{At: time.Duration(i) * LookEvery}, []Look{look})
	}
	if len(log.Stays) != maxStays || log.Stays[0].Looks != 51 {
		t.Errorf("%d stays, of which the first is %+v", len(log.Stays), log.Stays[0])
	}
}

func TestTheSettingAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]bool{"": true, "ON": true, "off": false, ` "Off" `: false, "0": false, "false\r": false, "off # for now": false} {
		t.Setenv(EnvVar, text)
		if got, err := Enabled(); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	t.Setenv(EnvVar, "of")
	if on, err := Enabled(); !on || err == nil {
		t.Error("a slip gives", on, err)
	}
}

func TestARequestDoesNotStarveItself(t *testing.T) {
	var log Log
	looks := make([]Look, 8)
	for round := range 40 {
		for i := range looks {
			looks[i].Goroutine, looks[i].Site, looks[i].Queued = uint64(i+1), RunningSite, true
			if i/2 == round%4 {
				looks[i].Turn++
			}
		}
		log.Add(Round{At: time.Duration(round) * 10 * ms, Processors: 2}, looks)
	}
	if i := slices.IndexFunc(log.Stays, func(s *Stay) bool { return s.Cause != Running }); i >= 0 {
		t.Errorf("%+v", log.Stays[i])
	}
}
