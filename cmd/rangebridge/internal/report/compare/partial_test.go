package compare_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/compare"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const window = 2 * time.Second

// served has two workers that are busy until the window cuts them. db gives the length of a call.
func served(db func(at time.Duration) time.Duration) (roots []*span) {
	for range 2 {
		for now := time.Duration(0); now < window; {
			request := begin("request", now).then("parse", 1000*us)
			request.then("db", db(now))
			for _, s := range append([]*span{request}, request.children...) {
				s.start, s.end, s.clipped = min(s.start, window), min(s.end, window), s.end > window
			}
			roots, now = append(roots, request), request.end
		}
	}
	return roots
}

// slowBetween makes the calls that begin from one time until another longer by a factor.
func slowBetween(from, until time.Duration, factor int) []*span {
	return served(func(at time.Duration) time.Duration {
		if at >= from && at < until {
			return 2000 * us * time.Duration(factor)
		}
		return 2000 * us
	})
}

func healthy() []*span { return slowBetween(0, 0, 1) }

func TestAHangFails(t *testing.T) {
	for _, from := range []time.Duration{0, window / 30, window * 3 / 4} {
		hung := slowBetween(from, window, 1e6)
		for _, per := range []string{"", "request", "db"} {
			result := testtool.Must(compare.Profiles(profileOf(healthy()...), profileOf(hung...), compare.Options{Per: per, Noise: 0.1}))
			testtool.WantIn(t, fmt.Sprint(result.Check(0.1)), "db is slower")
			testtool.WantIn(t, strings.Join(result.Notes, "\n"), "NEW: db was overdue")
		}
		testtool.Want(t, "mended", flagged(diff(hung, healthy()).Rows), "db faster")
		testtool.Want(t, "both hang", flagged(diff(hung, hung).Rows), "")
	}
}

func TestAHungStepFails(t *testing.T) {
	stepped := func(roots []*span) *profile.Profile {
		p := profileOf(roots...)
		for at := time.Duration(0); at < window/2; at += window / 40 {
			p.Steps = append(p.Steps, profile.Step{Start: at, End: at + window/40})
		}
		return p
	}
	before, after := steady(20, micros{"db": 50_000}), steady(20, micros{"db": 50_000})
	last := after[19]
	last.end, last.clipped, last.children[0].end, last.children[0].clipped = window, true, window, true
	result := testtool.Must(compare.Profiles(stepped(before), stepped(after), compare.Options{Noise: 0.1}))
	testtool.Want(t, "rows", flagged(result.Rows), "db slower")
}

func TestWhatIsOpenAtTheEndNeedNotBeAHang(t *testing.T) {
	testtool.Want(t, "a short stall", flagged(diff(healthy(), slowBetween(window-window/50, window, 1e6)).Rows), "")
	result := diff(healthy(), append(healthy(), &span{name: "listen", end: window, clipped: true}))
	testtool.Want(t, "a range that never ends", flagged(result.Rows)+strings.Join(result.Notes, ""), "")
}

func TestASlowdownInALargePartOfTheRunFails(t *testing.T) {
	for _, factor := range []int{2, 10, 100} {
		for _, part := range [][2]time.Duration{{window * 3 / 10, window}, {0, window / 2}, {window / 4, window * 3 / 4}} {
			slow, what := slowBetween(part[0], part[1], factor), fmt.Sprint(factor, " times in ", part)
			testtool.Want(t, what, flagged(diff(healthy(), slow).Rows), "db slower")
			testtool.Want(t, what+", in both", flagged(diff(slow, slow).Rows), "")
		}
	}
}

func TestAShortSlowPatchOrOneLongStallIsNoise(t *testing.T) {
	testtool.Check(t, 5, func(r *rand.Rand) {
		from := time.Duration(r.Int64N(int64(window / 3)))
		testtool.Want(t, "a patch", flagged(diff(healthy(), slowBetween(from, from+window/5, 3)).Rows), "")
		testtool.Want(t, "a stall", flagged(diff(healthy(), slowBetween(from, from+4000*us, 500)).Rows), "")
	})
}
