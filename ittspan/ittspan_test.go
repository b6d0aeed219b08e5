package ittspan_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/sinktest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/ittspan"
)

var native = &sinktest.Native{
	EnvVar: ittspan.EnvVar, Attach: testtool.ITT, Log: func(r *testtool.Result) *testtool.Log { return r.ITT },
	Broken:    map[string]string{"NO_END": "__itt_task_end", "BY_SYMBOL": "INTEL_ITTNOTIFY_GROUPS"},
	Available: ittspan.Available, Attached: ittspan.Attached, Err: ittspan.Err,
	RangePush: ittspan.RangePush, RangePop: ittspan.RangePop, Range: ittspan.Range,
	Mark: ittspan.Mark, NameThread: ittspan.NameThread, Counter: ittspan.Counter, Flush: ittspan.Flush,
}

func TestConformance(t *testing.T) {
	t.Run("current", func(t *testing.T) { sinktest.Run(t, native.Recorder(testtool.ITT())) })
	t.Run("old", func(t *testing.T) {
		sinktest.Run(t, native.Recorder(
			testtool.ITT("BY_SYMBOL", "NO_CLOCK", "NO_FORMATTED"), testtool.Env("INTEL_ITTNOTIFY_GROUPS=sync, structure")))
	})
}

func TestPlainAPI(t *testing.T) { native.RunPlain(t) }

func start(domain, name string, pin bool) *engine.Range {
	e := engine.Default
	r := &engine.Range{Event: engine.Event{Label: e.Label(e.Domain(domain), name), Site: &engine.Site{Pin: pin}}}
	e.Begin(r, nil, nil)
	return r
}

func TestOverlappedTasksKeepToOneThread(t *testing.T) {
	log := testtool.Run(t, func() {
		var all testtool.Group
		for range 200 {
			all.Go(func() {
				r := start("", "task", false)
				ittspan.Flush() // must not give up the thread while a task is open
				all.Go(func() { r.End() })
			})
		}
		all.Wait()
		ittspan.Flush()
		testtool.WantNoGoroutines(t)
	}, testtool.ITT()).ITT
	log.WantBalanced(t)
	same := 0
	for _, e := range log.Ranges() {
		if e.Thread == e.EndThread {
			same++
		}
	}
	if same != 200 {
		t.Errorf("%d of 200 tasks ended on the thread that began them", same)
	}
}

func TestQueuedTasksKeepTheirOwnTimes(t *testing.T) {
	log := native.Recorder(testtool.ITT("SLOW"))(t, func() {
		start("", "slow", false).End()
		outer := start("", "outer", true)
		time.Sleep(time.Millisecond)
		start("", "queued", false).End()
		time.Sleep(time.Millisecond)
		outer.End()
	})
	if q, o := log.One(t, "queued"), log.One(t, "outer"); q.Start < o.Start || q.End > o.End {
		t.Errorf("the queued task is at %v to %v, outside %v to %v", q.Start, q.End, o.Start, o.End)
	}
}

func TestTasksPastTheQueueAreCounted(t *testing.T) {
	testtool.Slow(t)
	const slow, tasks = 30, 40_000
	r := testtool.Run(t, func() {
		for range slow {
			start("", "slow", false).End()
		}
		for range tasks {
			start("", "task", false).End()
		}
		// The slow tasks alone would take most of the time that ittspan.Flush allows.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		engine.Default.Flush(ctx)
		fmt.Printf("dropped %d\n", diag.DroppedTasks.Load())
	}, testtool.ITT("SLOW"))
	r.ITT.WantBalanced(t)
	r.WantWarnings(t, "behind")
	r.WantOutput(t, fmt.Sprintf("dropped %d\n", tasks-len(r.ITT.Named("task"))))
}

func TestCollectorWithoutOverlappedTasks(t *testing.T) {
	r := testtool.Run(t, func() {
		start("", "a", false).End()
		start("", "b", false).End()
		start("", "pinned", true).End()
	}, testtool.ITT("NO_OVERLAP"))
	r.ITT.WantOutline(t, "pinned")
	r.WantWarnings(t, "no overlapped tasks")
}

func TestDisabledDomainTakesNoCalls(t *testing.T) {
	native.Recorder(testtool.ITT())(t, func() {
		outer := start("on", "outer", true)
		start("disabled", "pinned", true).End()
		start("disabled", "loose", false).End()
		ittspan.Mark("still-inside")
		outer.End()
	}).WantOutline(t, "outer outer/still-inside")
}

// order makes the recording collector do something; testdata/itt.c lists what.
func order(what string) { ittspan.NameThread(what) }

// collectors has one of each kind that fills the client's table itself.
var collectors = map[string][]string{"current": nil, "old": {"NO_CLOCK", "NO_FORMATTED"}}

func TestATableClearedMidRunIsNotCalled(t *testing.T) {
	for name, variants := range collectors {
		t.Run(name, func(t *testing.T) {
			log := native.Recorder(testtool.ITT(variants...))(t, func() {
				pinned, loose := start("", "pinned", true), start("", "loose", false)
				ittspan.Counter("count", 1)
				ittspan.Flush()
				order("clear")
				pinned.End()
				loose.End()
				for _, domain := range []string{"", "new"} {
					for _, name := range []string{"pinned", "new"} {
						start(domain, name, true).End()
						start(domain, name, false).End()
					}
				}
				ittspan.Mark("mark")
				ittspan.Counter("count", 2)
				ittspan.Counter("new", 3)
				ittspan.Pause()
				ittspan.Resume()
			})
			testtool.Want(t, "the tasks", log.Outline(), "pinned ~loose")
			testtool.Want(t, "other calls", len(log.Calls("count", "pause", "resume")), 1)
		})
	}
}

func TestATaskThatTheCollectorMissedIsNotEnded(t *testing.T) {
	native.Recorder(testtool.ITT())(t, func() {
		outer := start("", "task", true)
		order("clear")
		pinned, loose := start("", "task", true), start("", "task", false)
		ittspan.Flush()
		order("restore")
		pinned.End()
		loose.End()
		ittspan.Mark("inside")
		outer.End()
	}).WantOutline(t, "task task/inside")
}

func TestADomainDisabledMidTaskTakesNoEnd(t *testing.T) {
	log := native.Recorder(testtool.ITT())(t, func() {
		pinned, loose := start("lib", "pinned", true), start("lib", "loose", false)
		ittspan.Flush()
		order("disable")
		pinned.End()
		loose.End()
	})
	testtool.Want(t, "the ends", log.One(t, "pinned").End+log.One(t, "loose").End, 0)
}

func TestAnIDLivesAsLongAsItsTask(t *testing.T) {
	// A pinned task needs an id only where its metadata is added by id.
	for name, alive := range map[string]int{"current": 1, "old": 2} {
		t.Run(name, func(t *testing.T) {
			r := testtool.Run(t, func() {
				e := engine.Default
				var ranges []*engine.Range
				for _, pin := range []bool{false, true} {
					ids := payload.IDs{Trace: [16]byte{1}, Span: [8]byte{1}}
					r := &engine.Range{Event: engine.Event{Label: e.Label(e.Domain(""), "task"), Site: &engine.Site{Pin: pin}, IDs: ids}}
					e.Begin(r, nil, nil)
					ranges = append(ranges, r)
				}
				e.Mark(nil, &engine.Mark{Event: ranges[0].Event})
				ittspan.Flush()
				order("count ids")
				ranges[1].End()
				ranges[0].End()
				ittspan.Flush()
				order("count ids")
			}, testtool.ITT(collectors[name]...))
			r.ITT.WantBalanced(t)
			r.WantOutput(t, fmt.Sprintf("itt: %d ids are alive\nitt: 0 ids are alive\n", alive))
		})
	}
}

func TestFlushLeavesAStuckCollector(t *testing.T) {
	r := testtool.Run(t, func() {
		start("", "stuck", false).End()
		for range 2 {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
			engine.Default.Flush(ctx)
			cancel()
		}
		order("release")
		ittspan.Flush()
	}, testtool.ITT("STUCK"))
	r.ITT.WantOutline(t, "~stuck")
	r.WantWarnings(t, "had not taken 2 events")
}

func TestGroupsFilterWhatIsBound(t *testing.T) {
	for groups, want := range map[string]string{"structure": "[push]", "all": "[pause resume thread push]"} {
		t.Run(groups, func(t *testing.T) {
			log := testtool.Run(t, func() {
				ittspan.Pause()
				ittspan.Resume()
				ittspan.NameThread("t")
				ittspan.Mark("m")
			}, testtool.ITT("BY_SYMBOL"), testtool.Env("INTEL_ITTNOTIFY_GROUPS="+groups)).ITT
			var calls []string
			for _, e := range log.Calls("pause", "resume", "thread", "push") {
				calls = append(calls, e.Call)
			}
			if fmt.Sprint(calls) != want {
				t.Errorf("calls are %v, want %v", calls, want)
			}
		})
	}
}

func TestNothingGoesToTheShimOfRun(t *testing.T) {
	r := testtool.Run(t, func() {
		t.Setenv("RANGEBRIDGE_SHIM", os.Getenv(ittspan.EnvVar))
		start("domain", "loose", false).End()
		testtool.Want(t, "attached, and the depth", fmt.Sprint(ittspan.Attached(), ittspan.RangePush("plain")), "true -1")
		ittspan.RangePop()
		ittspan.Pause()
		ittspan.Flush()
		if maps, _ := os.ReadFile("/proc/self/maps"); strings.Contains(string(maps), os.Getenv(ittspan.EnvVar)) {
			t.Error("the collector was loaded")
		}
	}, func(t testing.TB, p *testtool.Process) {
		p.Env = append(p.Env, ittspan.EnvVar+"="+testtool.Library(t, "itt"))
	})
	r.WantWarnings(t)
}
