package keep

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/rate"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func stateOf(text string) trace.TraceState { return testtool.Must(trace.ParseTraceState(text)) }

func TestOthersEntriesSurvive(t *testing.T) {
	var entries []string
	for i := range 32 {
		entries = append(entries, fmt.Sprintf("k%d=v", i))
	}
	full, long := strings.Join(entries, ","), "a="+strings.Repeat("x", 250)+",b="+strings.Repeat("y", 250)
	some := Allowance{12345 * micro, true}
	for _, c := range []struct {
		Allowance
		before, after string
	}{
		{some, "", "rb=1:12000"},
		{some, "b=1,rb=1:5,a=2", "rb=1:12000,b=1,a=2"},
		{some, "rb=2:later", "rb=1:12000"},
		{Allowance{-61999 * micro, true}, "", "rb=1:-61000"},
		{Allowance{}, "b=1,rb=1:5,a=2", "b=1,a=2"},
		{Allowance{25 * time.Hour, true}, "rb=1:5", ""},
		{some, full, full},
		{some, strings.Join(entries[1:], ",") + ",rb=1:5", "rb=1:12000," + strings.Join(entries[1:], ",")},
		{some, long, long},
	} {
		testtool.Want(t, c.before, c.Into(stateOf(c.before)).String(), c.after)
	}
}

func TestOnlyAWellFormedAllowanceCounts(t *testing.T) {
	testtool.Want(t, "a good one", AllowanceIn(stateOf("a=1,rb=1:-40000")), Allowance{-40 * milli, true})
	for _, value := range []string{"1:", "1", "40000", "2:40000", "1:4e4", "1:40ms", "1:0x10", "1:9223372036854775807", "1:-9223372036854775808", "1:1:1"} {
		testtool.Want(t, value, AllowanceIn(stateOf("rb="+value)), Allowance{})
	}
}

func (d dice) trace() (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], d.Uint64())
	binary.BigEndian.PutUint64(id[8:], d.Uint64())
	return id
}

func (s *server) serveFor(caller Allowance, trace [16]byte, name string, r rows) Verdict {
	s.now += s.every
	return s.Decide(s.now, &Request{Name: name, FirstName: name, Length: r[0].End, Ranges: r, Caller: caller, Trace: trace})
}

// chain is three services. The last also serves callers whose requests are far slower.
type chain struct {
	dice
	services [3]*server
}

func newChain(rules string, perSecond time.Duration) *chain {
	return &chain{newDice(1), [3]*server{newServer(rules, sec/perSecond), newServer(rules, sec/perSecond), newServer(rules, sec/perSecond/2)}}
}

// serve stalls for that long in one service, and returns each one's verdict and the culprit of that one.
func (c *chain) serve(stallIn int, stall time.Duration) (verdicts [3]Verdict, culprit string) {
	id := c.trace()
	var call func(i int, allowed Allowance) time.Duration
	call = func(i int, allowed Allowance) time.Duration {
		fetch := c.around(300*micro, 0.3)
		if i == stallIn {
			fetch += stall
		}
		r := lasting(20*micro).then("fetch", fetch)
		if i < 2 {
			passed := c.services[i].LimitsOf("route").AllowanceAt(r[0].End, allowed).Into(trace.TraceState{})
			r = r.thenCall("call", "next", call(i+1, AllowanceIn(passed))+c.around(200*micro, 0.3))
		}
		if verdicts[i] = c.services[i].serveFor(allowed, id, "route", r); i == stallIn {
			culprit = culpritOf(verdicts[i], r)
		}
		return r[0].End
	}
	call(0, Allowance{})
	c.services[2].serveFor(Allowance{}, c.trace(), "route", lasting(20*micro).then("fetch", 300*micro).then("report", c.around(100*milli, 0.3)))
	return verdicts, culprit
}

func TestAStalledRequestIsKeptByEveryService(t *testing.T) {
	testtool.Slow(t)
	for _, perSecond := range []time.Duration{200, 5000} {
		run := func(rules string) (stalls, whole, parts int) {
			c := newChain(rules, perSecond)
			for n := range 40_000 {
				stallIn := -1
				if n > 5000 && n%500 == 0 {
					stallIn, stalls = n/500%3, stalls+1
				}
				v, culprit := c.serve(stallIn, 60*milli)
				if stallIn >= 0 && v[0].Rule != "" && v[1].Rule != "" && v[2].Rule != "" && culprit == "fetch" {
					whole++
				}
				for i := range v {
					parts += min(1, len(v[i].Rule))
				}
			}
			return stalls, whole, parts
		}
		stalls, whole, parts := run("p99")
		_, wholeAlone, partsAlone := run("p99,local")
		t.Logf("at %d a second, of %d stalls: %d whole in %d parts; alone, %d in %d", perSecond, stalls, whole, parts, wholeAlone, partsAlone)
		if whole < stalls*95/100 || wholeAlone > stalls/10 || parts > 2*partsAlone {
			t.Error("that is too few, or too many")
		}
	}
}

func TestServicesAtTheirLimitChooseTheSameTraces(t *testing.T) {
	testtool.Slow(t)
	for name, withAllowance := range map[string]bool{"by their own rules": false, "by the caller's": true} {
		d, caller, callee := newDice(2), newServer("50ms", 5*milli), newServer(map[bool]string{false: "50ms", true: "1h"}[withAllowance], 5*milli)
		either, both := 0, 0
		for n := range 30_000 {
			id, inner := d.trace(), lasting(d.around(100*milli, 0.02))
			if n%400 == 0 { // it has other work to keep too
				caller.Decide(caller.now, &Request{Name: "other", FirstName: "other", Length: sec, Ranges: lasting(sec), Trace: d.trace()})
			}
			there := callee.serveFor(Allowance{50 * milli, withAllowance}, id, "inner", inner).Rule != ""
			here := caller.serveFor(Allowance{}, id, "outer", lasting(inner[0].End+d.around(2*milli, 0.5))).Rule != ""
			if n > 4000 && here {
				if either++; there {
					both++
				}
			}
		}
		t.Logf("%s: the callee has %d of the %d that the caller kept", name, both, either)
		if both < either*9/10 {
			t.Error("that is too few")
		}
	}
}

func TestAHostileAllowanceTakesOnlyItsOwnShare(t *testing.T) {
	testtool.Slow(t)
	d, s := newDice(3), newServer("auto", milli)
	const requests = 60_000
	kept := map[string]int{}
	for n := range requests {
		r, caller := lasting(20*micro).then("fetch", d.around(milli, 0.2)), Allowance{-time.Duration(d.Int64N(1e13)), true}
		if n > 1000 && n%1000 == 0 {
			r, caller = r.then("fetch", sec), Allowance{}
			kept["stalls"] += min(1, len(s.serveFor(caller, d.trace(), "route", r).Rule))
		} else if v := s.serveFor(caller, d.trace(), fmt.Sprint("route", n%7), r); v.Rule == RuleCaller {
			kept["for the caller"]++
			kept["with a culprit"] += len(culpritOf(v, r))
		}
		s.serveFor(Allowance{}, d.trace(), "route", lasting(20*micro).then("fetch", milli))
	}
	if most := rate.Burst + rate.PerSecond*int(s.now/sec); kept["for the caller"] > most || kept["for the caller"] == 0 || kept["stalls"] != 58 || kept["with a culprit"] > 0 {
		t.Error(kept)
	}
}

func TestACalleeThatWasGivenUpOnKeepsItsPart(t *testing.T) {
	s, plenty := newServer("1h", sec), Allowance{time.Minute, true}
	gaveUp := func(name string) string {
		return s.Decide(s.now, &Request{Name: name, FirstName: name, Length: sec, Ranges: lasting(sec), Caller: plenty, GaveUp: true}).Rule
	}
	s.serveMany(10, "call", func() rows { return lasting(milli) })
	testtool.Want(t, "a call", gaveUp("call"), RuleCaller)
	for range 10 {
		testtool.Want(t, "a stream, which always ends so", gaveUp("stream"), "")
	}
	testtool.Want(t, "the allowance under a deadline", plenty.WithDeadline(sec), Allowance{750 * milli, true})
}
