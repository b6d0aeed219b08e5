package compare_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/compare"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const us = time.Microsecond

// span is a range with its children.
type span struct {
	name       string
	start, end time.Duration
	clipped    bool
	children   []*span
}

// then adds a child at the end, and makes the span that much longer.
func (s *span) then(name string, length time.Duration) *span {
	s.children = append(s.children, &span{name: name, start: s.end, end: s.end + length})
	s.end += length
	return s
}

func begin(name string, at time.Duration) *span { return &span{name: name, start: at, end: at} }

func profileOf(roots ...*span) *profile.Profile {
	all, parents := slices.Clone(roots), map[*span]*span{}
	for i := 0; i < len(all); i++ { //nolint:intrange // the list grows in the loop
		for _, child := range all[i].children {
			all, parents[child] = append(all, child), all[i]
		}
	}
	slices.SortStableFunc(all, func(a, b *span) int { return cmp.Compare(a.start, b.start) })
	p, indexes := &profile.Profile{}, map[*span]int32{nil: profile.None}
	for i, s := range all {
		indexes[s], p.Length = int32(i), max(p.Length, s.end)
		p.Ranges = append(p.Ranges, profile.Range{
			Kind: &profile.Kind{Name: s.name, Guard: s.name}, Start: s.start, End: s.end, Parent: indexes[parents[s]], Clipped: s.clipped,
		})
	}
	return p
}

// inTurn runs n requests, one after another.
func inTurn(n int, fill func(i int, request *span)) (roots []*span) {
	var now time.Duration
	for i := range n {
		request := begin("request", now)
		fill(i, request)
		roots, now = append(roots, request), request.end
	}
	return roots
}

func diff(before, after []*span) *compare.Result {
	return testtool.Must(compare.Profiles(profileOf(before...), profileOf(after...), compare.Options{Noise: compare.DefaultNoise}))
}

// flagged lists the rows that are beyond the noise.
func flagged(rows []*compare.Row) string {
	var all []string
	for _, row := range rows {
		if row.Verdict != compare.Noise {
			all = append(all, strings.TrimSpace(fmt.Sprint(row.Name, " ", row.Verdict, " ", row.WaitsFor)))
		}
	}
	return strings.Join(all, ", ")
}

func jitter(r *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(float64(d) * math.Exp(0.3*r.NormFloat64()))
}

// noisy has jitter, rare stalls, a stage that few requests have, and a length of its own.
func noisy(r *rand.Rand, parse time.Duration) []*span {
	return inTurn(300+r.IntN(600), func(_ int, request *span) {
		request.then("parse", jitter(r, parse)).then("compute", jitter(r, 5000*us))
		if r.IntN(20) == 0 {
			request.then("cache miss", jitter(r, 2000*us))
		}
		if r.IntN(400) == 0 {
			request.then("compute", 50_000*us)
		}
	})
}

func TestASmallStageMadeFiveTimesSlowerStandsAlone(t *testing.T) {
	testtool.Check(t, 20, func(r *rand.Rand) {
		before, same, slower := noisy(r, 10*us), noisy(r, 10*us), noisy(r, 50*us)
		testtool.Want(t, "one build", flagged(diff(before, same).Rows), "")
		testtool.Want(t, "slower", flagged(diff(before, slower).Rows), "parse slower")
		testtool.Want(t, "the other way", flagged(diff(slower, before).Rows), "parse faster")
	})
}

// locked has clients that each think, wait for one lock, and hold it to commit.
func locked(r *rand.Rand, clients int, think, commit time.Duration) (roots []*span) {
	var free time.Duration
	next := make([]*span, clients)
	arrive := func(at time.Duration) *span { return begin("request", at).then("think", jitter(r, think)) }
	for i := range next {
		next[i] = arrive(0)
	}
	for range 600 {
		slices.SortFunc(next, func(a, b *span) int { return cmp.Compare(a.end, b.end) })
		request := next[0]
		request.then("lock", max(free-request.end, 0)+us/10).then("commit", jitter(r, commit))
		free, roots, next[0] = request.end, append(roots, request), arrive(request.end)
	}
	return roots
}

func TestTheStageUnderALockComesBeforeTheQueueForIt(t *testing.T) {
	testtool.Check(t, 5, func(r *rand.Rand) {
		for _, clients := range []int{2, 4, 8, 64} {
			for _, think := range []time.Duration{50 * us, 1000 * us} {
				rows := diff(locked(r, clients, think, 100*us), locked(r, clients, think, 500*us)).Rows
				if rows[0].Name != "commit" || rows[0].WaitsFor != "" || rows[1].Change > rows[0].Change && rows[1].WaitsFor != "commit" {
					t.Errorf("%d clients that think for %v: %s", clients, think, flagged(rows))
				}
			}
		}
	})
}

func TestABatchComesBeforeTheWaitForIt(t *testing.T) {
	batched := func(members int, score time.Duration) (roots []*span) {
		for i := range 100 {
			at := time.Duration(i) * (score + 500*us)
			roots = append(roots, begin("batch", at+100*us).then("score", score))
			for range members {
				roots = append(roots, begin("request", at).then("wait", score+score/10+100*us))
			}
		}
		return roots
	}
	for _, members := range []int{1, 8} {
		testtool.Want(t, "rows", flagged(diff(batched(members, 100*us), batched(members, 500*us)).Rows), "score slower, wait slower score")
	}
}

// micros gives the length of each stage in microseconds.
type micros map[string]int

func steady(n int, stages micros) []*span {
	return inTurn(n, func(_ int, request *span) {
		for name, length := range stages {
			request.then(name, time.Duration(length)*us)
		}
	})
}

func TestVerdictsAndTheLimit(t *testing.T) {
	result := diff(
		steady(50, micros{"same": 100, "a": 100, "b": 1000, "c": 100, "gone": 50}),
		steady(170, micros{"same": 105, "a": 150, "b": 1200, "c": 50, "added": 10}))
	testtool.Want(t, "rows", flagged(result.Rows), "b slower, a slower, added new, c faster, gone vanished")
	testtool.Want(t, "totals", flagged(result.Totals), "request slower")
	b := result.Rows[0]
	testtool.Want(t, "b", fmt.Sprint(b.Old, b.New, b.Change, *b.Relative), "1000000 1200000 200000 0.2")
	testtool.WantIn(t, fmt.Sprint(result.Check(0.1)), "b is slower (+20.0%), which is over the limit of 10%")
	testtool.WantIn(t, fmt.Sprint(result.Check(0.3)), "a is slower (+50.0%)")
	testtool.Want(t, "a high limit", result.Check(0.5), nil)
}

func TestANewStageFailsThroughTheTotal(t *testing.T) {
	result := diff(steady(9, micros{"a": 100}), steady(9, micros{"a": 100, "added": 30}))
	testtool.WantIn(t, fmt.Sprint(result.Check(0.1)), "request is slower (+30.0%)")
}

func TestAChangeInTheMixOfRequestsIsNoChange(t *testing.T) {
	mixed := func(oneIn int) []*span {
		return inTurn(200, func(i int, request *span) {
			if i%oneIn == 0 {
				request.name = "upload"
				request.then("store", 900*us)
			} else {
				request.then("look up", 100*us)
			}
		})
	}
	testtool.Want(t, "rows", flagged(diff(mixed(10), mixed(2)).Rows), "")
}

func TestASlowTailIsFound(t *testing.T) {
	tail := func(slow time.Duration) []*span {
		return inTurn(2000, func(i int, request *span) {
			length := 100 * us
			if i%50 == 0 {
				length = slow
			}
			request.then("a", length)
		})
	}
	testtool.Want(t, "rows", flagged(diff(tail(100*us), tail(5000*us)).Rows), "a slower")
}

func TestRequestsThatTheWindowCutAreLeftOut(t *testing.T) {
	stages := micros{"a": 100, "b": 100}
	cut := steady(20, stages)
	for range 10 {
		open := begin("request", 0).then("a", 150*us)
		open.clipped = true
		cut = append(cut, open, begin("b", 0).then("a", us))
	}
	for _, row := range diff(steady(20, stages), cut).Rows {
		testtool.Want(t, row.Name, row.Change, 0)
	}
}

func TestALoopInsideOneRangeIsComparedByItsTurns(t *testing.T) {
	wrapped := func(n, length int) []*span {
		turns := steady(n, micros{"a": length, "b": 100})
		end := turns[n-1].end
		return []*span{{name: "main", end: end, children: []*span{{name: "epoch", end: end, children: turns}}}}
	}
	testtool.Want(t, "rows", flagged(diff(wrapped(10, 100), wrapped(40, 130)).Rows), "a slower")
}

func TestUnitsCanBeStepsOrNamed(t *testing.T) {
	// Each step has as many requests as there are workers.
	stepped := func(workers int) *profile.Profile {
		p := profileOf(steady(10*workers, micros{"a": 100, "b": 100})...)
		for at := time.Duration(0); at < p.Length; at += p.Length / 10 {
			p.Steps = append(p.Steps, profile.Step{Start: at, End: at + p.Length/10})
		}
		return p
	}
	result := testtool.Must(compare.Profiles(stepped(1), stepped(2), compare.Options{}))
	var text strings.Builder
	testtool.Want(t, "error", result.WriteText(&text), nil)
	testtool.WantIn(t, text.String(), "+100.0%  step  slower, calls 1 → 2\n", "10 → 10  slower")

	full := stepped(1)
	full.Ranges = full.Ranges[:len(full.Ranges)/2]
	testtool.Want(t, "a window that filled up", flagged(testtool.Must(compare.Profiles(stepped(1), full, compare.Options{})).Rows), "")

	result = testtool.Must(compare.Profiles(stepped(1), stepped(2), compare.Options{Per: "a"}))
	testtool.Want(t, "rows", fmt.Sprint(len(result.Rows), result.Rows[0].Verdict), "1noise")
	_, err := compare.Profiles(stepped(1), stepped(1), compare.Options{Per: "c"})
	testtool.WantIn(t, fmt.Sprint(err), `OLD has no whole range named "c"`)
}

func TestFewRequestsMustDouble(t *testing.T) {
	result := diff(steady(2, micros{"a": 100, "b": 100}), steady(2, micros{"a": 150, "b": 500}))
	testtool.Want(t, "rows", flagged(result.Rows), "b slower")
	testtool.WantIn(t, strings.Join(result.Notes, "\n"), "NEW: With fewer than 5")
}

func TestNothingToCompareIsNoPass(t *testing.T) {
	some := steady(9, micros{"a": 100})
	_, err := compare.Profiles(profileOf(some...), &profile.Profile{Notes: []string{"The window is empty."}}, compare.Options{})
	testtool.Want(t, "error", fmt.Sprint(err), "NEW has no ranges. The window is empty.")
	testtool.WantIn(t, fmt.Sprint(diff(some, []*span{begin("other", 0)}).Check(1)), "no name in common")
}

func TestOneStallIsNoiseButIsMentioned(t *testing.T) {
	stalled := inTurn(50, func(i int, request *span) {
		request.then("a", 100*us)
		if i == 7 {
			request.then("a", 5000*us)
		}
	})
	result := diff(steady(50, micros{"a": 100}), stalled)
	testtool.Want(t, "rows", flagged(result.Rows), "")
	testtool.WantIn(t, strings.Join(result.Notes, "\n"), "a changed by +100.0%, but varies too much")
}
