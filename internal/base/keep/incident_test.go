package keep

import (
	"fmt"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// page takes about 10 ms, and stall more in its query.
func (d dice) page(stall time.Duration) rows {
	return lasting(100*micro).then("auth", d.around(milli, 0.3)).then("query", d.around(5*milli, 0.3)+stall).then("render", d.around(4*milli, 0.3))
}

func (d dice) healthyPage() rows { return d.page(0) }

// items has n items of about 1 ms, and then a query that takes slower times as long as usual.
func (d dice) items(n int, slower int) rows {
	return lasting(100*micro).thenMany(n, "item", d.around(milli, 0.1)).then("query", time.Duration(slower)*d.around(5*milli, 0.2))
}

func wantBetween[T int | float64 | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func TestAutoKeepsFewOfAHealthyNoisyServer(t *testing.T) {
	testtool.Slow(t)
	for _, every := range []time.Duration{100 * milli, 2 * milli} {
		d, s, kept := newDice(1), newServer(RuleAuto, every), map[string]int{}
		jitter := func() time.Duration {
			if d.oneIn(50) {
				return d.between(milli, 30*milli)
			}
			return 0
		}
		const n = 60_000
		for range n {
			r := lasting(jitter()).then("auth", d.around(100*micro, 0.5)+jitter()).then("query", d.around(20*milli, 0.5)+jitter())
			kept[s.serve(fmt.Sprint("route", d.IntN(3)), r.then("render", d.around(4*milli, 0.5)+jitter())).Rule]++
		}
		t.Log(every, kept)
		wantBetween(t, "kept by p99", kept["p99"], n/300, n*12/1000)
		testtool.Want(t, "stalls", kept[RuleStall], 0)
	}
}

func TestJitterIsNoStall(t *testing.T) {
	d, s := newDice(1), newServer(RuleStall, 100*milli)
	testtool.Want(t, "kept", s.serveMany(20_000, "route", func() rows {
		if d.oneIn(100) {
			return d.page(d.between(5*milli, 35*milli))
		}
		return d.page(0)
	}), 0)
}

// A loop with no range in it gives the root many short stretches of self time.
func TestALargeRequestIsNoStall(t *testing.T) {
	d, s := newDice(1), newServer(RuleStall, 100*milli)
	testtool.Want(t, "kept", s.serveMany(3000, "route", func() rows {
		r, n := lasting(0), 1+d.IntN(10)
		if d.oneIn(100) {
			n = 1000
		}
		for range n {
			r = r.then("item", milli)
			r[0].End += 200 * micro
		}
		return r
	}), 0)
}

func TestASlowdownIsUsualOnlyAfterTenMinutes(t *testing.T) {
	testtool.Slow(t)
	for name, draw := range map[string]func(d dice, slower int) rows{
		"one size":   func(d dice, slower int) rows { return d.items(1, slower) },
		"many sizes": func(d dice, slower int) rows { return d.items(int(d.between(1, 300)), slower) },
	} {
		for _, every := range []time.Duration{50 * milli, sec, time.Minute} {
			t.Run(fmt.Sprint(name, " every ", every), func(t *testing.T) {
				d, s := newDice(1), newServer(RuleAuto, every)
				s.serveMany(2000, "route", func() rows { return draw(d, 1) })
				start, kept, right := s.now, 0, 0
				for s.now < start+10*time.Minute {
					r := draw(d, 40)
					v := s.serve("route", r)
					if v.Rule != "" {
						kept++
					}
					if c := v.Culprit; culpritOf(v, r) == "query" && c.UsualSelf > 4*milli && c.UsualSelf < 7*milli {
						right++
					}
				}
				wantBetween(t, "kept", kept, int(10*time.Minute/max(every, 200*milli))*9/10, 6100)
				wantBetween(t, "right, with their figures", right, kept*95/100, kept)

				slow := func() rows { return draw(d, 40) }
				s.serveMany(int(50*time.Minute/every), "route", slow)
				n := int(min(1000, 30*time.Minute/every))
				wantBetween(t, "kept after an hour", s.serveMany(n, "route", slow), 0, 2+n/40)
				r := draw(d, 4000)
				if v := s.serve("route", r); culpritOf(v, r) != "query" {
					t.Errorf("the culprit is %q", culpritOf(v, r))
				} else if every < time.Minute {
					wantBetween(t, "usual", v.Culprit.UsualSelf, 150*milli, 250*milli)
				}
			})
		}
	}
}

func TestASlowColdStartIsForgotten(t *testing.T) {
	for _, rule := range []string{"p99", RuleStall} {
		for _, every := range []time.Duration{milli, 100 * milli} {
			d, s := newDice(1), newServer(rule, every)
			s.serveMany(200, "route", func() rows { return d.page(d.around(2*sec, 0.3)) })
			s.serveMany(400, "route", d.healthyPage)
			r := d.page(100 * milli)
			v := s.serve("route", r)
			if culpritOf(v, r) != "query" {
				t.Errorf("%s, every %v: kept by %q, and the culprit is %q", rule, every, v.Rule, culpritOf(v, r))
				continue
			}
			wantBetween(t, "usual", v.Culprit.UsualSelf, 4*milli, 7*milli)
		}
	}
}

func TestJunkNamesDisplaceNoRoute(t *testing.T) {
	testtool.Slow(t)
	for _, junk := range []int{1000, 100_000} {
		d, s, names := newDice(1), newServer(RuleAuto, 5*milli), 0
		scan := func(n int) {
			for range n {
				names++
				s.serve(fmt.Sprint("/junk", names), lasting(50*micro))
			}
		}
		warm := func(prefix string, junkBetween int) {
			for range 150 {
				for route := range 18 {
					s.serve(fmt.Sprint(prefix, route), d.healthyPage())
					scan(junkBetween)
				}
			}
		}
		warm("/early", 0)
		scan(junk)
		warm("/late", junk/10_000)
		kept := 0
		for route := range 36 {
			s.now += sec
			if r := d.page(200 * milli); culpritOf(s.serve(fmt.Sprint([]string{"/early", "/late"}[route%2], route/2), r), r) == "query" {
				kept++
			}
		}
		testtool.Want(t, fmt.Sprint("stalls kept among ", junk), kept, 36)
	}
}

func TestASmallRequestsStallIsKept(t *testing.T) {
	d, s := newDice(1), newServer(RuleAuto, 100*milli)
	s.serveMany(500, "route", func() rows { return d.items(1+d.IntN(1000), 1) })
	r := d.items(3, 1).then("item", 100*milli)
	v := s.serve("route", r)
	testtool.Want(t, "rule and culprit", v.Rule+" "+culpritOf(v, r), "stall item")
}

func TestStallsFromTheVeryStartAreKept(t *testing.T) {
	testtool.Slow(t)
	for _, stall := range []time.Duration{80 * milli, sec} {
		d, s, kept := newDice(1), newServer(RuleAuto, 100*milli), 0
		const stalls = 1000 // over an hour
		for range stalls {
			if r := d.page(stall); culpritOf(s.serve("route", r), r) == "query" {
				kept++
			}
			s.serveMany(49, "route", d.healthyPage)
		}
		wantBetween(t, fmt.Sprint("stalls kept of ", stall), kept, stalls-3, stalls)
	}
}

func TestFrequentStallsDoNotBecomeUsual(t *testing.T) {
	for _, oneIn := range []int{30, 50} {
		kept, stalls := 0, 0
		for seed := range uint64(20) {
			d, s := newDice(seed), newServer(RuleStall, 0)
			for n := range 1500 {
				// One request follows another, so a stall takes up more than its share of the time.
				stalled := n >= 20 && d.oneIn(oneIn)
				if s.every = 3 * milli; stalled {
					s.every, stalls = 300*milli, stalls+1
				}
				if s.serve("route", lasting(0).then("fetch", s.every)).Rule != "" && stalled {
					kept++
				}
			}
		}
		if t.Logf("one in %d: %d of %d kept", oneIn, kept, stalls); 100*kept < 95*stalls {
			t.Error("want at least 95%")
		}
	}
}

func TestCommonCacheMissesSoonStopBeingStalls(t *testing.T) {
	const requests = 6000
	for _, oneIn := range []int{5, 10} {
		for seed := range uint64(20) {
			d, s := newDice(seed), newServer(RuleStall, 12*milli)
			draw := func() rows {
				if d.oneIn(oneIn) {
					return lasting(0).then("get", d.around(80*milli, 0.35))
				}
				return lasting(0).then("get", milli)
			}
			s.serveMany(requests, "route", draw)
			if kept := s.serveMany(requests, "route", draw); kept > requests/200 {
				t.Errorf("one in %d, seed %d: %d of %d are still kept", oneIn, seed, kept, requests)
			}
		}
	}
}

func TestAWorkersFirstStallsDoNotClearItsHistory(t *testing.T) {
	s := newServer(RuleAuto, 0)
	for n := 1; n <= 100; n++ {
		if s.every = milli; n >= 25 && n <= 40 && n%5 == 0 {
			s.every = time.Duration(n*n*n) * 10 * micro << (n/5 - 5) // each is longer than all that went before
		}
		r := lasting(0).then("fetch", s.every)
		if v := s.serve("route", r); s.every > milli && culpritOf(v, r) != "fetch" {
			t.Errorf("request %d, of %v, has %+v", n, s.every, v)
		}
	}
}

func TestAnErrorStormLeavesRoomForOtherRoutes(t *testing.T) {
	for _, apart := range []int{1, 1000} {
		d, s := newDice(1), newServer(RuleAuto, 0)
		fail := func(name string) Verdict {
			return s.Decide(s.now, &Request{Name: name, FirstName: name, Length: milli, Failed: true, Ranges: lasting(milli)})
		}
		storm := func(n int) {
			for range n {
				s.now += milli
				fail("broken")
			}
		}
		for range 200 {
			s.now += 100 * milli
			s.serve("stalls", d.healthyPage())
			s.serve("fails", d.healthyPage())
		}
		kept := map[string]int{}
		for storm(apart * 30); len(kept) == 0 || kept["tries"] < 10; storm(apart) {
			kept["tries"]++
			kept[s.serve("stalls", d.page(300*milli)).Rule]++
			kept[fail("fails").Rule]++
		}
		testtool.Want(t, "kept", kept, map[string]int{"tries": 10, "p99": 10, RuleError: 10})
	}
}

func TestNinetySlowRequestsAtOnceAreKept(t *testing.T) {
	s := newServer("100ms", 0)
	testtool.Want(t, "kept", s.serveMany(90, "route", func() rows { return lasting(sec) }), 90)
}

func TestEveryRefusedRequestIsCounted(t *testing.T) {
	s, counted := newServer("100ms", milli), 0
	for i := range 5001 {
		if i == 5000 {
			s.now += time.Minute
		}
		if v := s.serve("route", lasting(sec)); v.Rule != "" {
			counted += 1 + v.skipped
		}
	}
	testtool.Want(t, "kept and skipped", counted, 5001)
}

func TestTheHistoriesAreBounded(t *testing.T) {
	testtool.Slow(t)
	s := newServer(RuleAuto, milli)
	testtool.WantHeapWithin(t, 2<<20, func() {
		for n := range 20_000 {
			s.serve(fmt.Sprint(n), lasting(milli).then("query", milli))
		}
	})
	testtool.Want(t, "names", len(s.histories.all), maxHistories)
}

func TestDecideDoesNotAllocate(t *testing.T) {
	d, s := newDice(1), newServer(RuleAuto, micro)
	s.serveMany(10_000, "route", d.healthyPage)
	r := &Request{Name: "route", FirstName: "GET", Length: 10 * milli, Ranges: d.healthyPage()}
	for range 10_000 {
		s.Decide(s.now, r)
	}
	testtool.Want(t, "allocations", testing.AllocsPerRun(5, func() { s.Decide(s.now, r) }), 0)
}

func BenchmarkDecide(b *testing.B) {
	d, s := newDice(1), newServer(RuleAuto, 10*micro)
	requests := make([]Request, 1024)
	for i := range requests {
		r := d.healthyPage()
		requests[i] = Request{Name: "GET /users/{id}", FirstName: "GET /users/{id}", Length: r[0].End, Ranges: r}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.Decide(time.Duration(i)*s.every, &requests[i%len(requests)])
	}
}
