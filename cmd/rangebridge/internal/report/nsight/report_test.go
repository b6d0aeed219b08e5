package nsight

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func open(t *testing.T, statements ...string) *Report {
	t.Helper()
	r, err := Open(t.Context(), nsighttest.Write(t, strings.Join(statements, ";")), func(string, int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestAnEventTakes32Bytes(t *testing.T) {
	testtool.Want(t, "size", unsafe.Sizeof(Event{}), 32)
}

// Whatever native ranges cross a guard's edges, all that begins on its thread while it
// is open belongs to it, and nothing that begins later does.
func TestAGuardHoldsExactlyWhatBeginsInIt(t *testing.T) {
	thread := nsighttest.Thread{PID: 1, TID: 1}
	testtool.Check(t, 60, func(random *rand.Rand) {
		statements := testtool.Several(random, 12, func() string {
			start := 1 + 2*random.IntN(150) // odd, and so never at a guard's edge
			end := start + 2*random.IntN(80)
			return testtool.Pick(random, thread.Push("native", start, end), thread.StartEnd("native", start, end), thread.Kernel("k", start, 900, 901))
		})
		r := open(t, append([]string{
			thread.Push("guard", 50, 100, nsighttest.IDs{Trace: 1, Span: 1}), thread.Push("guard", 150, 200, nsighttest.IDs{Trace: 2, Span: 2}),
		}, statements...)...)
		for i := int32(2); i < r.first[Kernel]; i++ {
			for guard := range int32(2) {
				e, g := r.Events[i], r.Events[guard]
				if inside := g.Start < e.Start && e.Start < g.End; inside != (r.Anchor(i) == guard) {
					t.Errorf("%+v has the anchor %d, among %+v", e, r.Anchor(i), r.Events)
				}
			}
		}
	})
}

// A random run of pushes and pops is stopped, and stamped as nsys does it.
func TestOpenPushesAreFoundOnAnyClock(t *testing.T) {
	const length = 1_000_000
	type push struct {
		thread     nsighttest.Thread
		start, end int
	}
	testtool.Check(t, 60, func(random *rand.Rand) {
		origin := testtool.Pick(random, 1+random.IntN(length), length, 2000*length)
		var closed []push
		stacks, now := map[nsighttest.Thread][]push{}, 0
		for range 1 + random.IntN(30) {
			thread := nsighttest.Thread{PID: 1 + random.IntN(2), TID: 1 + random.IntN(2)}
			now += 1 + random.IntN(length/31)
			if stack := stacks[thread]; len(stack) > 0 && random.IntN(3) > 0 {
				closed, stacks[thread] = append(closed, push{thread, stack[len(stack)-1].start, now}), stack[:len(stack)-1]
			} else {
				stacks[thread] = append(stack, push{thread, now, length})
			}
		}
		statements, want := []string{nsighttest.Capture(length, origin)}, closed
		for _, p := range closed {
			statements = append(statements, p.thread.Push("closed", p.start, p.end))
		}
		for _, stack := range stacks {
			for _, p := range stack {
				statements, want = append(statements, p.thread.Push("open", origin+p.start, origin+now)), append(want, p)
			}
		}
		for i, e := range open(t, statements...).Events {
			if p := want[i]; e.Start != time.Duration(p.start)*time.Microsecond || e.End != time.Duration(p.end)*time.Microsecond || e.Unclosed != (p.end == length) {
				t.Errorf("with the origin %d, %+v is read as %+v", origin, p, e)
			}
		}
	})
}

func TestKeptSpansWhoseParentsMakeALoop(t *testing.T) {
	thread := nsighttest.Thread{PID: 1, TID: 1}
	one, two := nsighttest.IDs{Trace: 1, Span: 1, Parent: 2, Unsampled: true}, nsighttest.IDs{Trace: 1, Span: 2, Parent: 1, Unsampled: true}
	r := open(t, thread.Push("one", 1, 2, one), thread.Push("two", 3, 4, two), thread.Kept(5, one),
		thread.Push("same span id", 6, 7, nsighttest.IDs{Trace: 2, Span: 1, Unsampled: true}))
	testtool.Want(t, "exported", []bool{r.Exported(0), r.Exported(1), r.Exported(2)}, []bool{true, true, false})
}
