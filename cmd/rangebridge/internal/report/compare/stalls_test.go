package compare_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// stalling has n requests of 100 µs. Those at some places share stalls that add a percentage to the run.
func stalling(n, percent int, places ...int) []*span {
	return inTurn(n, func(i int, request *span) {
		length := 100 * us
		if slices.Contains(places, i) {
			length += time.Duration(n*percent/len(places)) * us
		}
		request.then("a", length)
	})
}

func TestRepeatedStallsFail(t *testing.T) {
	testtool.Check(t, 50, func(r *rand.Rand) {
		n := testtool.Pick(r, 6, 20, 100, 3000)
		stalled := stalling(n, 251, r.Perm(n)[:2+r.IntN(2)]...)
		testtool.WantIn(t, fmt.Sprint(diff(stalling(n, 0), stalled).Check(0.1)), "a is slower (+251.0%)")
		testtool.Want(t, "mended", flagged(diff(stalled, stalling(n, 0)).Rows), "a faster")
	})
	testtool.Want(t, "in a row", flagged(diff(stalling(300, 0), stalling(300, 251, 7, 8, 9)).Rows), "a slower")
	testtool.Want(t, "just over the limit", flagged(diff(stalling(300, 0), stalling(300, 15, 7, 80, 200)).Rows), "a slower")
	testtool.Want(t, "under the limit", flagged(diff(stalling(300, 0), stalling(300, 9, 7, 80, 200)).Rows), "")
	testtool.Want(t, "both stall", flagged(diff(stalling(300, 160, 5, 150), stalling(300, 240, 7, 80, 200)).Rows), "")
}

func TestOneStallPassesWithANote(t *testing.T) {
	for _, percent := range []int{15, 251} {
		usual, stalled := stalling(300, 0), stalling(300, percent, 70)
		result := diff(usual, stalled)
		testtool.Want(t, "the check", result.Check(0.1), nil)
		testtool.WantIn(t, strings.Join(result.Notes, "\n"), fmt.Sprintf("a changed by +%d.0%%", percent), "one stall, at 7.000 ms in NEW")
		testtool.WantIn(t, strings.Join(diff(stalled, usual).Notes, "\n"), "one stall, at 7.000 ms in OLD")
	}
}

func TestTheQueueThatOneStallLeavesIsOneStall(t *testing.T) {
	// A request comes every 200 µs, and they are served in turn.
	queued := func(stall time.Duration) (roots []*span) {
		var free time.Duration
		for i := range 3000 {
			at := time.Duration(i) * 200 * us
			free = max(free, at) + 100*us
			if i == 1000 {
				free += stall
			}
			roots = append(roots, begin("request", at).then("a", free-at))
		}
		return roots
	}
	result := diff(queued(0), queued(10_000*us))
	testtool.Want(t, "rows", flagged(result.Rows), "")
	testtool.WantIn(t, strings.Join(result.Notes, "\n"), "one stall, at 200.000 ms")
}
