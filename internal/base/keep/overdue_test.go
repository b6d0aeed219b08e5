package keep

import (
	"fmt"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// watch looks at a request whenever it is due until its end, and describes each snapshot.
func (s *server) watch(request Request, r rows) (snapshots []string) {
	for age := time.Duration(0); age < r[0].End; age += 250 * milli {
		if !request.Watch.Due(age) {
			continue
		}
		seen := r.asOf(age)
		request.Length, request.Ranges = age, seen
		if v := s.Look(s.now+age, &request); v.Rule != "" {
			snapshots = append(snapshots, fmt.Sprintf("%d %v %s %s", v.Snapshot, age, v.Rule, culpritOf(v, seen)))
		}
	}
	s.now += r[0].End
	return snapshots
}

var route = Request{Name: "route", FirstName: "route"}

func TestAHangInACallOfANewNameIsAStall(t *testing.T) {
	s := newServer(RuleAuto, 100*milli)
	s.serveMany(50, "route", func() rows { return lasting(milli).then("SELECT users", 2*milli) })
	testtool.Want(t, "snapshots", s.watch(route, lasting(milli).then("query", 10*sec)), []string{"1 5.25s stall query"})
}

func TestWhenSnapshotsAreDue(t *testing.T) {
	failed := route
	failed.Failed, failed.MarkedAt = true, 2*sec
	for _, c := range []struct {
		rules   string
		history int
		request Request
		want    []string
	}{
		{RuleAuto, 200, route, []string{"1 5.25s p99 query", "2 15.25s p99 query", "3 45.25s p99 query", "4 2m15.25s p99 query"}},
		{RuleStall, 200, route, []string{"1 5.25s stall query", "2 15.25s stall query", "3 45.25s stall query", "4 2m15.25s stall query"}},
		{RuleAuto, 0, route, []string{"1 30s overdue query", "2 40s overdue query", "3 1m10s overdue query", "4 2m40s overdue query"}},
		{"1m", 0, route, []string{"1 1m5s 1m0s query", "2 1m15s 1m0s query", "3 1m45s 1m0s query"}},
		{RuleError, 0, failed, []string{"1 7s error query", "2 17s error query", "3 47s error query", "4 2m17s error query"}},
		{RuleError, 0, route, nil},
	} {
		d, s := newDice(1), newServer(c.rules, 100*milli)
		s.serveMany(c.history, "route", d.healthyPage)
		testtool.Want(t, c.rules, s.watch(c.request, d.page(3*time.Minute)), c.want)
	}
}

// stream has a message about every two seconds. The one at stallAt, if any, takes stall longer.
func (d dice) stream(length, stallAt, stall time.Duration) rows {
	r := lasting(0)
	for r[0].End < length {
		r[0].End += d.around(2*sec, 0.2)
		took := d.around(5*milli, 0.3)
		if r[0].End >= stallAt {
			took, stall = took+stall, 0
		}
		r = r.then("message", took)
	}
	return r
}

func TestAStreamsStalledMessageIsSent(t *testing.T) {
	testtool.Slow(t)
	for _, ended := range []int{0, 3, 150} {
		for _, stall := range []time.Duration{200 * milli, 20 * sec} {
			d, s := newDice(1), newServer(RuleAuto, time.Minute)
			s.serveMany(ended, "route", func() rows { return d.stream(d.between(time.Minute, 2*time.Hour), 0, 0) })
			snapshots, found := s.watch(route, d.stream(time.Hour, 30*time.Minute, stall)), 0
			for _, text := range snapshots {
				var number int
				var age, rule, culprit string
				_, _ = fmt.Sscan(text, &number, &age, &rule, &culprit) // there may be no culprit
				at := testtool.Must(time.ParseDuration(age)) - 30*time.Minute
				if at > 0 && at < 12*sec && culprit == "message" {
					found++
				} else if at < 0 && culprit != "" || culprit == "root" {
					t.Errorf("after %d streams, a healthy one has a culprit: %s", ended, text)
				}
			}
			if found != 1 || len(snapshots) > 9 {
				t.Errorf("after %d streams, a stall of %v gives %q", ended, stall, snapshots)
			}
		}
	}
}

func TestHealthyLongPollsDoNotFlood(t *testing.T) {
	d, s, snapshots := newDice(1), newServer(RuleAuto, 0), 0
	for range 500 {
		r := lasting(milli).then("wait", min(time.Minute, d.around(40*sec, 1))+d.around(milli, 1)).then("reply", milli)
		snapshots += len(s.watch(route, r))
		s.serve("route", r)
	}
	wantBetween(t, "snapshots", snapshots, 0, 5)
}

func TestManyHungRequestsGiveAFewOfEachName(t *testing.T) {
	s, sent := newServer(RuleAuto, 0), map[string]int{}
	r := lasting(0).then("query", time.Hour).asOf(30 * sec)
	for n := range 50_000 {
		name := fmt.Sprint("route", n/10_000)
		if s.Look(30*sec, &Request{Name: name, FirstName: name, Length: 30 * sec, Ranges: r}).Rule != "" {
			sent[name]++
		}
	}
	testtool.Want(t, "snapshots", sent, map[string]int{"route0": 10, "route1": 10, "route2": 10, "route3": 10, "route4": 10})
}

func TestCutOffSendsWhatARuleWouldKeep(t *testing.T) {
	d, s := newDice(1), newServer(RuleAuto, 100*milli)
	s.serveMany(200, "known", d.healthyPage)
	for _, c := range []struct {
		name string
		age  time.Duration
		want string
	}{{"known", 5 * milli, " "}, {"known", sec, "p99 query"}, {"new", 29 * sec, " "}, {"new", 30 * sec, "overdue query"}} {
		r := d.page(time.Hour).asOf(c.age)
		v := s.CutOff(s.now, &Request{Name: c.name, FirstName: c.name, Length: c.age, Ranges: r})
		testtool.Want(t, fmt.Sprint(c.name, " at ", c.age), v.Rule+" "+culpritOf(v, r), c.want)
	}
}

func TestAHungRequestIsKnownByItsFirstName(t *testing.T) {
	d, s := newDice(1), newServer(RuleAuto, 0)
	for range 200 {
		r := d.healthyPage()
		s.now += 100 * milli
		s.Decide(s.now, &Request{Name: "GET /users", FirstName: "route", Length: r[0].End, Ranges: r})
	}
	testtool.Want(t, "snapshots", s.watch(route, d.page(10*sec)), []string{"1 5.25s p99 query"})
}
