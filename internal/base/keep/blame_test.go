package keep

import (
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// blameAfter returns the attributes of a request that comes after 300 healthy ones.
func blameAfter(healthy func(n int) rows, r rows) string {
	s := newServer(RuleAuto, 100*milli)
	for n := range 300 {
		s.serve("route", healthy(n))
	}
	v := s.serve("route", r)
	text := v.Rule
	if c := v.Culprit; c != nil {
		for _, kv := range v.Blame(r[c.Range].Key, trace.SpanID{7: byte(c.Range)}) {
			text += fmt.Sprint(" ", kv.Key[len("rangebridge."):], "=", kv.Value.AsInterface())
		}
	}
	return text
}

// wantBlame compares a shape with that stall against the same with none.
func wantBlame(t *testing.T, shape func(stall time.Duration) rows, stall time.Duration, want ...string) {
	t.Helper()
	testtool.WantIn(t, blameAfter(func(int) rows { return shape(0) }, shape(stall)), want...)
}

func TestBlameGivesTheFigures(t *testing.T) {
	wantBlame(t, func(stall time.Duration) rows {
		return lasting(milli).then("query", 2*milli).then("query", 3*milli+stall).then("render", milli)
	}, 250*milli, "p99 culprit=query culprit_self_ms=255 culprit_usual_ms=5 culprit_span_id=0000000000000002 culprit_calls=2 culprit_usual_calls=2")
}

func TestBackgroundWorkIsNotBlamed(t *testing.T) {
	for _, background := range []time.Duration{250 * milli, 305 * milli, time.Minute} {
		wantBlame(t, func(stall time.Duration) rows {
			r := lasting(milli).with(0, "background", 0, background).then("fetch", 5*milli+stall)
			return r.asOf(r[0].End)
		}, 300*milli, "culprit=fetch ")
	}
}

func TestBackgroundWorkThatIsNewIsNotBlamed(t *testing.T) {
	for _, background := range []time.Duration{250 * milli, 306*milli + 500*micro, time.Minute} {
		wantBlame(t, func(stall time.Duration) rows {
			r := lasting(milli).then("fetch", 5*milli+stall).then("render", milli)
			if stall > 0 {
				r = r.with(0, "background", 0, background)
			}
			return r.asOf(r[0].End)
		}, 300*milli, "culprit=fetch ")
	}
}

// beside is a root of that length, whose only child is on another goroutine.
func beside(root, child time.Duration) rows {
	r := lasting(root).with(0, "child", 0, child)
	r[1].Spawned = true
	return r.asOf(root)
}

func TestALateChildIsBlamedOnlyIfItWasWaitedFor(t *testing.T) {
	joined, apart := beside(2*milli, 2*milli-10*micro), beside(5*milli, milli)
	seen := func(did tree.Activity, r rows) rows {
		r[1].Beside = did
		return r
	}
	heartbeat := func(stall time.Duration) rows {
		return beside(7*milli+stall, 5*milli+stall+20*micro).with(0, "query", 0, 5*milli).with(0, "render", 5*milli+stall, 7*milli+stall)
	}
	loader := func(stall, after time.Duration) rows {
		return beside(5*milli+stall+after, sec).with(1, "query", 0, 5*milli+stall-20*micro)
	}
	firstOfTwo := func(stall time.Duration) rows {
		r := beside(5*milli+stall, sec)
		if stall > 0 {
			r[0].Itself = tree.Blocked
		}
		return append(r, beside(5*milli+stall, 5*milli+stall-20*micro)[1])
	}
	waiting := beside(200*milli, sec)
	waiting[0].Itself = tree.Blocked
	failed := beside(200*milli, sec)
	failed[0].Failed = true
	for name, c := range map[string]struct {
		healthy, slow rows
		want          string
	}{
		"it is given up":                     {joined, beside(200*milli, sec), "child"},
		"it may have been given up":          {apart, beside(200*milli, sec), ""},
		"it is given up, and the root fails": {apart, failed, "child"},
		"it is given up, and a lock follows": {joined, seen(tree.Blocked, beside(200*milli, sec)), "root"},
		"the root goes on as usual":          {apart, beside(204*milli, 200*milli), "child"},
		"but the looks leave that open":      {apart, seen(tree.Unclear, beside(204*milli, 200*milli)), ""},
		"which is no matter if it is usual":  {joined, seen(tree.Unclear, beside(200*milli, 200*milli)), "child"},
		"the root may be late by itself":     {joined, beside(300*milli, 200*milli), ""},
		"the root is late either way":        {apart, beside(300*milli, 50*milli), "root"},
		"it holds the lock":                  {joined, seen(tree.Blocked, beside(200*milli, 200*milli)), "child"},
		"it may hold the lock":               {joined, seen(tree.Blocked, beside(210*milli, 200*milli)), ""},
		"the lock is another's":              {apart, seen(tree.Blocked, beside(200*milli, 200*milli)), "root"},
		"the root makes a call of its own":   {joined, seen(tree.Occupied, beside(250*milli, 200*milli)), "root"},
		"the root was seen elsewhere":        {joined, seen(tree.Diverted, beside(200*milli, 200*milli)), ""},
		"it answers, and goes on":            {loader(0, 0), loader(200*milli, 0), "query"},
		"it may have answered":               {loader(0, 0), loader(200*milli, 15*milli), ""},
		"it answered long before":            {loader(0, 0), loader(0, 200*milli), "root"},
		"the root waits while it runs on":    {beside(5*milli, sec), waiting, ""},
		"it is the first to answer":          {firstOfTwo(0), firstOfTwo(200 * milli), "child"},
		"it may be a heartbeat":              {heartbeat(0), heartbeat(200 * milli), ""},
		"it is a heartbeat":                  {heartbeat(0), seen(tree.Blocked, heartbeat(200*milli)), "root"},
	} {
		s := newServer(RuleAuto, 100*milli)
		s.serveMany(300, "route", func() rows { return c.healthy })
		testtool.Want(t, name, culpritOf(s.serve("route", c.slow), c.slow), c.want)
	}
}

func TestLooksTellWhichStageOfAPipelineStalled(t *testing.T) {
	stages := []string{"read", "transform", "write"}
	for stalled, want := range append(stages, "") {
		pipeline := func(stall time.Duration) rows {
			r := lasting(9*milli + stall)
			for i, name := range stages {
				r = r.with(0, name, 0, time.Duration(7+i)*milli+stall)
				if r[i+1].Spawned, r[i+1].Itself = true, tree.Blocked; i == stalled {
					r[i+1].Itself = tree.Occupied
				}
			}
			return r
		}
		s := newServer(RuleAuto, 100*milli)
		s.serveMany(300, "route", func() rows { return pipeline(0) })
		r := pipeline(200 * milli)
		testtool.Want(t, "culprit", culpritOf(s.serve("route", r), r), want)
	}
}

func TestTheHolderOfALockIsBlamed(t *testing.T) {
	for holder := range 8 {
		wantBlame(t, func(stall time.Duration) rows {
			r := lasting(0)
			for n := range 8 {
				got, worker := r[0].End+10*micro, len(r)
				r[0].End = got + milli
				if n == holder {
					r[0].End += stall
				}
				r = r.with(0, "worker", 0, r[0].End).with(worker, "lock", 0, got).with(worker, "update", got, r[0].End)
			}
			return r
		}, 300*milli, "culprit=update culprit_self_ms=308 culprit_usual_ms=8", fmt.Sprintf("span_id=%016x", 3+3*holder))
	}
}

func TestParallelCallsDoNotAddUp(t *testing.T) {
	search := func(shards int, stall time.Duration) rows {
		r := lasting(10 * milli)
		for range shards {
			r = r.with(0, "shard", 0, 10*milli)
		}
		return r.then("merge", milli+stall)
	}
	for _, shards := range []int{1, 200, 2000} {
		testtool.WantIn(t, blameAfter(func(n int) rows { return search(1+n*7%200, 0) }, search(shards, 60*milli)), "culprit=merge ")
	}
}

func TestABackDatedChildCountsByItsTimes(t *testing.T) {
	// It was queued for an hour before the request, which is no part of the request.
	wantBlame(t, func(stall time.Duration) rows {
		return lasting(milli).then("work", 5*milli+stall).with(0, "queued", -12_000*stall, milli)
	}, 300*milli, "culprit=work ")
	// It is made last, for what happened first.
	wantBlame(t, func(stall time.Duration) rows {
		return lasting(milli+stall).then("work", 5*milli).with(0, "upload", 0, milli+stall)
	}, 300*milli, "culprit=upload culprit_self_ms=301 ")
}

func TestMoreCallsAreToldFromSlowerCalls(t *testing.T) {
	queries := func(n int) rows { return lasting(milli).thenMany(n, "query", 2*milli).then("render", 5*milli) }
	testtool.WantIn(t, blameAfter(func(int) rows { return queries(5) }, queries(50)),
		"culprit=query culprit_self_ms=100 culprit_usual_ms=10", "culprit_calls=50 culprit_usual_calls=5")
}

func TestASlowCallIsNamedWithItsPeer(t *testing.T) {
	wantBlame(t, func(stall time.Duration) rows {
		return lasting(milli).thenCall("HTTP GET", "reports", 400*milli).thenCall("HTTP GET", "users", 2*milli+stall)
	}, 100*milli, "culprit_self_ms=102 culprit_usual_ms=2 ", "culprit_peer=users")
}

func TestANewPeerIsComparedWithOtherNewPeers(t *testing.T) {
	crawl := func(n int, get, store time.Duration) rows {
		r := lasting(milli).thenCall("HTTP GET", "frontier", milli)
		for host := range 5 {
			r = r.thenCall("HTTP GET", fmt.Sprint("host", 5*n+host), get)
		}
		if n > 100 { // by now there have been more peers than there is room for
			r = r.then("store", store)
		}
		return r
	}
	healthy := func(n int) rows { return crawl(n, 200*milli, milli) }
	testtool.WantIn(t, blameAfter(healthy, crawl(300, 200*milli, 100*milli)), "culprit=store ")
	testtool.WantIn(t, blameAfter(healthy, crawl(300, sec, milli)), "culprit=HTTP GET culprit_self_ms=5000 culprit_usual_ms=100", "culprit_peer=host1500")
}

func TestAPeerThatTakesOverIsComparedWithTheOldOne(t *testing.T) {
	call := func(peer string, length time.Duration) rows { return lasting(milli).thenCall("HTTP GET", peer, length) }
	testtool.WantIn(t, blameAfter(func(int) rows { return call("old", 2*milli) }, call("new", sec)), "culprit_usual_ms=2 ", "culprit_peer=new")
}

func TestOnePeerIsWaitedForAndAnotherIsNot(t *testing.T) {
	wantBlame(t, func(stall time.Duration) rows {
		r := lasting(milli).thenCall("HTTP POST", "users", 5*milli+stall).with(0, "HTTP POST", 0, 290*milli)
		r[2].Peer = "webhook"
		return r.asOf(r[0].End)
	}, 300*milli, "culprit_self_ms=305 culprit_usual_ms=5 ", "culprit_peer=users")
}

func TestLossesThatAreSpreadHaveNoCulprit(t *testing.T) {
	shape := func(stall time.Duration) rows {
		return lasting(milli).then("a", milli+stall).then("b", milli+stall).then("c", milli+stall)
	}
	testtool.Want(t, "blame", blameAfter(func(int) rows { return shape(0) }, shape(100*milli)), "p99")
}
