package keep

import (
	"container/heap"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var (
	simulationSeed = flag.Uint64("simulation.seed", 1, "the seed of the first simulated server")
	simulationRuns = flag.Int("simulation.servers", 3, "how many servers of each shape are simulated")
)

// run simulates one request. Its methods take the time at which a goroutine gets to them, and
// return the time at which it goes on.
type run struct {
	dice
	rows rows
	// steps counts the pieces of work of each range name that the root may wait for.
	steps map[string]int
	// The step of that number under faultName takes faultSize longer.
	faultName string
	faultStep int
	faultSize time.Duration
}

func (r *run) begin(parent int, name string, at time.Duration) int {
	r.rows = r.rows.with(parent, name, at, at)
	return len(r.rows) - 1
}

// spawn begins a range on a new goroutine.
func (r *run) spawn(parent int, name string, at time.Duration) int {
	i := r.begin(parent, name, r.wake(at))
	r.rows[i].Spawned = true
	return i
}

func (r *run) end(i int, at time.Duration) time.Duration {
	r.rows[i].End = at
	return at + r.around(2*micro, 0.5)
}

// fault returns the delay that is planted in this step of range i.
func (r *run) fault(i int) time.Duration {
	name := r.rows[i].Name
	r.steps[name]++
	if name == r.faultName && r.steps[name] == r.faultStep {
		return r.faultSize
	}
	return 0
}

// work is a range's own. Now and then the scheduler or the collector holds it up.
func (r *run) work(i int, at, usual time.Duration) time.Duration {
	if r.oneIn(300) {
		at += r.between(milli/2, 15*milli)
	}
	return at + r.around(usual, 0.35) + r.fault(i)
}

func (r *run) call(parent int, name string, at, usual time.Duration) time.Duration {
	i := r.begin(parent, name, at)
	return r.end(i, r.work(i, at, usual))
}

// wake is the delay until another goroutine runs.
func (r *run) wake(at time.Duration) time.Duration { return at + r.around(20*micro, 1) }

// signal ends a range in a goroutine, which tells its waiter either just before or just after.
func (r *run) signal(i int, at time.Duration) time.Duration {
	if r.oneIn(2) {
		r.end(i, r.wake(at))
		return r.wake(at)
	}
	return r.wake(r.end(i, at))
}

func (r *run) fanOut(parent int, name string, n int, at, usual time.Duration) (done time.Duration) {
	for range n {
		at += r.around(3*micro, 0.5)
		i := r.spawn(parent, name, at)
		done = max(done, r.signal(i, r.work(i, r.rows[i].Start, usual)))
	}
	return done
}

// worker is a goroutine, with the time at which it is next ready.
type worker struct {
	row, rounds int
	at          time.Duration
}

type byReadiness []worker

func (w byReadiness) Len() int           { return len(w) }
func (w byReadiness) Less(i, j int) bool { return w[i].at < w[j].at }
func (w byReadiness) Swap(i, j int)      { w[i], w[j] = w[j], w[i] }
func (byReadiness) Push(any)             {}
func (byReadiness) Pop() any             { return nil }

const never = 1000 * time.Hour

// queueForLock runs eight workers, which get the lock in the order in which they ask for it.
// Only with guarded does the wait have a range.
func (r *run) queueForLock(at time.Duration, guarded bool) (done time.Duration) {
	workers, rounds := make(byReadiness, 8), 1+r.IntN(3)
	for n := range workers {
		i := r.spawn(0, "worker", at)
		workers[n] = worker{i, rounds, r.call(i, "prepare", r.rows[i].Start, milli)}
	}
	var free time.Duration
	for heap.Init(&workers); workers[0].at < never; heap.Fix(&workers, 0) {
		w := &workers[0]
		got := max(w.at, r.wake(free))
		if guarded {
			got = r.end(r.begin(w.row, "lock", w.at), got)
		}
		i := r.begin(w.row, "update", got)
		free = r.work(i, got, milli)
		w.at = r.end(i, free+r.around(2*micro, 1)) // the deferred Unlock runs before the deferred End
		if w.rounds--; w.rounds > 0 {
			w.at = r.call(w.row, "prepare", w.at, milli)
		} else {
			done, w.at = max(done, r.signal(w.row, w.at)), never
		}
	}
	return done
}

// shapes each simulate what a root does between its first and its last work.
var shapes = map[string]func(r *run, at time.Duration) time.Duration{
	"serial": func(r *run, at time.Duration) time.Duration {
		at = r.call(0, "auth", at, milli)
		load := r.begin(0, "load", at)
		if r.oneIn(3) {
			at = r.call(load, "refill", at, 4*milli)
		}
		for range 1 + r.IntN(4) {
			at = r.call(load, "query", r.work(load, at, 100*micro), 3*milli)
		}
		return r.call(0, "render", r.end(load, at), 5*milli)
	},
	"parallel": func(r *run, at time.Duration) time.Duration {
		done := max(r.fanOut(0, "profile", 1, at, 6*milli), r.fanOut(0, "prices", 1, at, 5*milli), r.fanOut(0, "ads", 2, at, milli))
		i := r.spawn(0, "search", at)
		at = r.fanOut(i, "index", 3, r.work(i, r.rows[i].Start, milli), 3*milli)
		done = max(done, r.signal(i, r.call(i, "rank", at, 2*milli)))
		return r.call(0, "render", done, 2*milli)
	},
	"fan-out": func(r *run, at time.Duration) time.Duration {
		n := 1 + r.IntN(200)
		at = r.fanOut(0, "shard", n, r.call(0, "plan", at, milli), 4*milli)
		return r.call(0, "merge", at, milli+time.Duration(n)*10*micro)
	},
	"work of its own between calls": func(r *run, at time.Duration) time.Duration {
		r.fanOut(0, "log", 1, at, 200*micro)
		delete(r.steps, "log")
		done := r.fanOut(0, "prefetch", 1, at, 3*milli)
		at = r.work(0, max(done, r.call(0, "auth", at, 4*milli)), 5*milli)
		return r.work(0, r.fanOut(0, "query", 3, at, 4*milli), 10*milli)
	},
	"pool": func(r *run, at time.Duration) time.Duration {
		at = r.call(0, "list", at, 2*milli)
		free := []time.Duration{at, at, at, at}
		for range 4 + r.IntN(40) {
			next := slices.Index(free, slices.Min(free))
			i := r.spawn(0, "job", free[next])
			free[next] = r.end(i, r.work(i, r.call(i, "read", r.rows[i].Start, 2*milli), milli))
		}
		return r.call(0, "write", r.wake(slices.Max(free)), 2*milli)
	},
	"lock": func(r *run, at time.Duration) time.Duration {
		return r.call(0, "reply", r.queueForLock(at, true), milli)
	},
	"lock with no range": func(r *run, at time.Duration) time.Duration {
		return r.call(0, "reply", r.queueForLock(at, false), milli)
	},
	"detached": func(r *run, at time.Duration) time.Duration {
		detach := func(name string, usual time.Duration) {
			i := r.spawn(0, name, at)
			end := r.rows[i].Start + r.around(usual, 1)
			r.end(r.begin(i, name+" write", (r.rows[i].Start+end)/2), end)
			r.end(i, end)
		}
		detach("audit", 15*milli)
		if r.oneIn(10) {
			detach("refresh", 400*milli)
		}
		at = r.call(0, "fetch", at, 5*milli)
		detach("notify", 100*milli)
		return r.call(0, "render", at, 3*milli)
	},
	"retries": func(r *run, at time.Duration) time.Duration {
		i := r.begin(0, "send", r.call(0, "encode", at, 2*milli))
		at = r.call(i, "attempt", r.work(i, r.rows[i].Start, 100*micro), 4*milli)
		for pause := 5 * milli; pause <= 20*milli && r.oneIn(8); pause *= 2 {
			at = r.call(i, "attempt", r.wake(at+pause), 4*milli)
		}
		return r.call(0, "decode", r.end(i, at), milli)
	},
	"items": func(r *run, at time.Duration) time.Duration {
		at = r.call(0, "parse", at, milli)
		n := int(r.between(1, 1001))
		for range n {
			at = r.call(0, "item", at, 500*micro)
		}
		return r.call(0, "store", at, 2*milli+time.Duration(n)*5*micro)
	},
	"timeout": func(r *run, at time.Duration) time.Duration {
		// One call heeds its context, and the other goes on when it is given up.
		for _, name := range []string{"cancelled", "abandoned"} {
			i := r.begin(0, "try "+name, at)
			at = r.work(i, at, 100*micro)
			deadline, call := at+150*milli, r.spawn(i, name, at)
			done := r.work(call, r.rows[call].Start, 5*milli)
			if name == "cancelled" {
				done = min(done, r.wake(deadline))
			}
			at = r.end(i, min(r.signal(call, done), r.wake(deadline)))
			if at > deadline {
				at = r.call(0, "fallback", at, 3*milli)
			}
		}
		return r.call(0, "render", at, 2*milli)
	},
	"crawler": func(r *run, at time.Duration) time.Duration {
		at = r.call(0, "HTTP GET", at, milli)
		r.rows[1].Peer = "frontier"
		for range 1 + r.IntN(20) {
			at = r.call(0, "HTTP GET", at, 6*milli)
			r.rows[len(r.rows)-1].Peer = fmt.Sprint("host", r.Uint32())
			at = r.call(0, "parse", at, milli)
		}
		return r.call(0, "store", at, 2*milli)
	},
}

// simulate gives the same request for the same seed, apart from the fault.
func (r *run) simulate(shape string, seed uint64) rows {
	r.dice, r.rows, r.steps = newDice(seed), rows{{Key: tree.Key{Name: "root"}}}, map[string]int{}
	r.end(0, r.work(0, shapes[shape](r, r.work(0, 0, 300*micro)), 300*micro))
	return r.rows.asOf(r.rows[0].End)
}

// plant returns a request that one fault has delayed by at least 60 ms, and the range that has it.
func plant(d dice, shape string) (rows, string) {
	for {
		var r run
		seed := d.Uint64()
		healthy := r.simulate(shape, seed)
		r.faultName = testtool.Pick(d.Rand, slices.Sorted(maps.Keys(r.steps))...)
		r.faultStep, r.faultSize = 1+d.IntN(r.steps[r.faultName]), d.between(60*milli, 5*sec)
		if faulty := r.simulate(shape, seed); faulty[0].End-healthy[0].End >= 60*milli {
			return faulty, r.faultName
		}
	}
}

func TestTheCulpritIsThePlantedFault(t *testing.T) {
	testtool.Slow(t)
	const faultsEach, healthyBetween = 100, 15
	for shape := range shapes {
		t.Run(shape, func(t *testing.T) {
			var right, wrong int
			misses := map[string]int{}
			for n := range *simulationRuns {
				d, s := newDice(*simulationSeed+uint64(n)), newServer(RuleAuto, 100*milli)
				healthy := func() rows { return new(run).simulate(shape, d.Uint64()) }
				s.serveMany(300, "route", healthy)
				for range faultsEach {
					s.serveMany(healthyBetween, "route", healthy)
					r, want := plant(d, shape)
					v := s.serve("route", r)
					got := culpritOf(v, r)
					if got == want {
						right++
						continue
					}
					misses[fmt.Sprintf("%q as %q by %q", want, got, v.Rule)]++
					if got != "" {
						wrong++
					}
				}
			}
			all := float64(faultsEach**simulationRuns) / 100
			t.Logf("right %.1f%%, wrong %.2f%%; %v", float64(right)/all, float64(wrong)/all, misses)
			if float64(right) < 95*all || float64(wrong) > all {
				t.Error("want at least 95% right, and at most 1% wrong")
			}
		})
	}
}
