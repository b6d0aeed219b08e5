package bridge_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"math/rand/v2"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/ittspan"
	"github.com/rangebridge/rangebridge/nvtxspan"
)

// The main thread never dies, so a goroutine that exits on it leaves its ranges
// open. This keeps that thread for the main goroutine.
func init() { runtime.LockOSThread() }

// awaitNoPins waits, because a thread dies a moment after its goroutine.
func awaitNoPins(t *testing.T) {
	t.Helper()
	testtool.Await(t, "the pins to be given back", func() bool { return bridge.Status().Pinned == 0 })
}

func open(name string) trace.Span {
	_, span := bridge.NewGuard(name).Start(background)
	return span
}

func TestMisuse(t *testing.T) {
	for name, c := range map[string]struct {
		script           func()
		outline, warning string
	}{
		"twice": {func() {
			a, b := open("a"), open("b")
			b.End()
			b.End()
			open("c").End()
			a.End()
		}, "a a/b a/c", ""},
		"out of order": {func() {
			a, b := open("a"), open("b")
			a.End()
			open("c").End()
			b.End()
			open("d").End()
		}, "a a/b a/b/c d", "ended before a range inside it"},
		"elsewhere": {func() {
			a := open("a")
			testtool.Elsewhere(func() {
				b := open("b")
				a.End()
				open("c").End()
				b.End()
			})
			open("d").End()
		}, "a b b/c d", "another goroutine"},
		"never": {func() {
			open("a")
			open("b")
		}, "a a/b", "when its goroutine exited"},
		"Goexit": {func() {
			_ = bridge.NewGuard("a").Do(background, func(context.Context) error { runtime.Goexit(); return nil })
		}, "a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			res := underNVTX(t, func() {
				for range 2 {
					testtool.Elsewhere(c.script)
					awaitNoPins(t)
				}
				testtool.Want(t, "misuse", bridge.Status().Misuse, uint64(2*min(1, len(c.warning))))
			})
			res.NVTX.WantOutline(t, c.outline+" "+c.outline)
			if c.warning == "" {
				res.WantWarnings(t)
			} else {
				res.WantWarnings(t, c.warning)
			}
		})
	}
}

func TestPastTheBudget(t *testing.T) {
	res := underNVTX(t, func() {
		a, nested := open("a"), open("nested")
		testtool.Elsewhere(func() { open("b").End() })
		testtool.Elsewhere(func() { open("c").End() })
		nested.End()
		a.End()
		testtool.Elsewhere(func() { open("d").End() })
		testtool.Want(t, "fallbacks", bridge.Status().Fallbacks, 2)
	}, testtool.Env("SOT_MAX_PINNED=1"))
	res.NVTX.WantOutline(t, "a a/nested ~b ~c d")
	res.WantWarnings(t, "SOT_MAX_PINNED")
}

func TestBadBudgetWarnsOnce(t *testing.T) {
	res := underNVTX(t, func() { open("a").End(); open("b").End() }, testtool.Env("SOT_MAX_PINNED=lots"))
	if w := res.Warnings(); len(w) == 0 || !strings.Contains(w[0], `SOT_MAX_PINNED="lots"`) || strings.Count(res.Output, "lots") != 1 {
		t.Errorf("warnings are %q", w)
	}
	testtool.Want(t, "ranges", len(res.NVTX.Ranges()), 2)
}

// wander gives the scheduler every chance to move the goroutine.
func wander() {
	for range 3 {
		time.Sleep(20 * time.Microsecond)
		runtime.Gosched()
	}
}

func misbehave(script []string, fail func(string)) {
	var spans []trace.Span
	take := func(i int) trace.Span {
		if len(spans) == 0 {
			return trace.SpanFromContext(background)
		}
		span := spans[i*(len(spans)-1)]
		spans = append(spans[:i*(len(spans)-1)], spans[i*(len(spans)-1)+1:]...)
		return span
	}
	for _, op := range script {
		switch op {
		case "start":
			spans = append(spans, open("rogue"))
		case "end":
			take(1).End()
		case "outermost":
			take(0).End()
		case "twice":
			span := take(1)
			span.End()
			span.End()
		case "elsewhere":
			span := take(1)
			testtool.Elsewhere(func() { span.End() })
		case "race":
			span := take(1)
			var both testtool.Group
			both.Go(func() { span.End() })
			span.End()
			both.Wait()
		case "panic":
			panicOf(func() { defer open("rogue").End(); open("rogue"); panic("boom") })
		case "goexit":
			runtime.Goexit()
		case "lock":
			runtime.LockOSThread()
			thread := osthread.Self()
			for len(spans) > 0 {
				take(1).End()
			}
			open("rogue").End()
			if wander(); osthread.Self() != thread {
				fail("the caller's own lock was lost")
			}
			runtime.UnlockOSThread()
		case "recurse":
			for range osthread.MaxDepth + 3 {
				spans = append(spans, open("rogue"))
			}
		case "push":
			nvtxspan.RangePush("rogue")
			ittspan.RangePush("rogue")
		case "pop":
			nvtxspan.RangePop()
		case "pop itt":
			ittspan.RangePop()
		case "wander":
			wander()
		}
	}
}

func TestMisuseHarmsNobodyElse(t *testing.T) {
	ops := append(strings.Fields("start start start end outermost twice elsewhere race panic goexit lock recurse push pop wander"), "pop itt")
	const nap = 200 * time.Microsecond
	res := underNVTX(t, func() {
		var innocent atomic.Int64
		testtool.Check(t, 150, func(r *rand.Rand) {
			var all testtool.Group
			for range 1 + r.IntN(4) {
				script := testtool.Several(r, 12, func() string { return testtool.Pick(r, ops...) })
				all.Go(func() { misbehave(script, func(why string) { t.Error(why) }) })
				all.Go(func() {
					defer open("outer").End()
					defer open("inner").End()
					innocent.Add(1)
					time.Sleep(nap)
				})
			}
			all.Wait()
			awaitNoPins(t)
		})
		testtool.Want(t, "Shutdown", bridge.NewTracerProvider().Shutdown(background), nil)
		fmt.Println("innocent", innocent.Load())
	}, testtool.ITT())

	for _, log := range []*testtool.Log{res.NVTX, res.ITT} {
		log.WantBalanced(t)
		right := 0
		for _, e := range log.Named("inner") {
			if p := e.Parent; e.Call == "push" && e.End-e.Start >= nap && p != nil && p.Name == "outer" && p.Parent == nil {
				right++
			}
		}
		res.WantOutput(t, fmt.Sprintln("innocent", right))
	}
	if n := len(res.Warnings()); n > 4 {
		t.Errorf("%d warnings, want one for each kind at most: %q", n, res.Warnings())
	}
}
