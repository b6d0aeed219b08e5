package flight_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const ms = time.Millisecond

type verdicts = map[string]int

// hang begins a request that is stuck in a region. It runs on a goroutine of its own, as regions nest by goroutine.
func (r *rig) hang(name string) (ctx context.Context, end func()) {
	testtool.Elsewhere(func() {
		ctx, end = r.start(background, name)
		r.span(ctx, "parse", func(context.Context) {})
		region(ctx, "fetch")
	})
	return ctx, end
}

func (r *rig) fail(ctx context.Context) { trace.SpanFromContext(ctx).SetStatus(codes.Error, "failed") }

func TestAHungRequestIsShownAtGrowingIntervals(t *testing.T) {
	bothWays(t, setup{frozen: true}, "auto", func(t *testing.T, r *rig) {
		r.serve(200, "route", 2*ms)
		r.forget()
		ctx, end := r.hang("route")
		r.pass(4900 * ms)
		r.wantVerdicts(verdicts{})
		r.pass(700 * ms)
		r.wantVerdicts(verdicts{"route p99 fetch #1": 1})

		own, unfinished := trace.SpanContextFromContext(ctx), map[string]bool{}
		snapshot := slices.DeleteFunc(r.spans(), func(s tracetest.SpanStub) bool { return s.Parent.SpanID() == own.SpanID() })
		for _, s := range snapshot {
			unfinished[s.Name] = isUnfinished(s)
			if s.SpanContext.TraceID() != own.TraceID() || s.SpanContext.SpanID() == own.SpanID() || !valueOf(s, "rangebridge.unsampled").AsBool() {
				t.Errorf("the snapshot has %+v", s)
			}
		}
		testtool.Want(t, "paths", paths(snapshot), []string{"route", "route/fetch", "route/parse"})
		testtool.Want(t, "unfinished", unfinished, map[string]bool{"route": true, "fetch": true, "parse": false})
		r.culpritOf(r.one("route"))

		var ages []time.Duration
		r.pass(5 * time.Minute)
		end()
		ids := map[trace.SpanID]bool{}
		for _, s := range r.spans() {
			if ids[s.SpanContext.SpanID()] {
				t.Errorf("the id of %s came twice", s.Name)
			}
			ids[s.SpanContext.SpanID()] = true
			if keptFor(s) != "" {
				ages = append(ages, s.EndTime.Sub(s.StartTime).Truncate(5*time.Second))
			}
		}
		slices.Sort(ages)
		testtool.Want(t, "ages", fmt.Sprint(ages), "[5s 15s 45s 2m15s 5m5s]")
	})
}

func TestAHungRequestWithNoHistoryIsShownAfterThirtySeconds(t *testing.T) {
	r := frozenRig(t, "auto")
	r.hang("route")
	r.pass(29 * time.Second)
	r.wantVerdicts(verdicts{})
	r.pass(2 * time.Second)
	r.wantVerdicts(verdicts{"route overdue fetch #1": 1})
}

func TestAHungRequestIsKnownByTheNameThatItStartedWith(t *testing.T) {
	r := frozenRig(t, "auto")
	for range 200 {
		r.span(background, "GET", func(ctx context.Context) {
			r.work(ctx, "fetch", 2*ms)
			trace.SpanFromContext(ctx).SetName("GET /search")
		})
	}
	r.hang("GET")
	r.pass(6 * time.Second)
	r.wantVerdicts(verdicts{"GET p99 fetch #1": 1})
}

func TestFiftyThousandHungRequestsCostABoundedAmount(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		const requests, names = 50_000, 4
		r, heap := frozenRig(t, "1s"), testtool.Heap()
		for i := range requests {
			ctx, _ := r.start(background, fmt.Sprint("route ", i%names))
			r.start(ctx, "fetch")
			testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 56*mib })
		}
		r.pass(7 * time.Second)
		examples, status := r.kept(func(s tracetest.SpanStub) string { return s.Name }), bridge.Status()
		testtool.Want(t, "examples", examples, verdicts{"route 0": 10, "route 1": 10, "route 2": 10, "route 3": 10})
		testtool.Want(t, "requests accounted for", status.Snapshots+status.SkippedRequests+status.AbandonedRequests, requests)
		if grown := testtool.Heap() - heap; grown > 64*mib {
			t.Errorf("the heap grew by %d MiB", grown/mib)
		}
	}).WantWarnings(t, "64 MiB")
}

func TestHealthyLongPollsAreQuiet(t *testing.T) {
	r := frozenRig(t, "auto")
	poll := func() {
		var ends []func()
		for range 200 {
			_, end := r.start(background, "poll")
			ends = append(ends, end)
		}
		r.pass(50 * time.Second)
		for _, end := range ends {
			end()
		}
	}
	poll()
	r.wantVerdicts(verdicts{"poll overdue poll #1": 10})
	r.forget()
	poll()
	poll()
	r.wantVerdicts(verdicts{})
}

func TestShutdownSendsOverdueRequestsAndCountsTheOthers(t *testing.T) {
	bothWays(t, setup{frozen: true}, "auto", func(t *testing.T, r *rig) {
		r.serve(200, "route", 2*ms)
		r.forget()
		var ends []func()
		for range 20 {
			_, end := r.hang("route")
			ends = append(ends, end)
		}
		r.pass(2 * time.Second)
		for range 3 {
			r.start(background, "route")
		}
		before := bridge.Status()
		testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
		for _, end := range ends {
			end()
		}
		r.wantVerdicts(verdicts{"route p99 fetch": 20})
		testtool.Want(t, "paths", slices.Compact(paths(r.spans())), []string{"route", "route/fetch", "route/parse"})
		for _, s := range r.spans() {
			testtool.Want(t, s.Name+" is unfinished", isUnfinished(s), s.Name != "parse")
		}
		after := bridge.Status()
		testtool.Want(t, "kept, unfinished and held", fmt.Sprint(after.KeptRequests-before.KeptRequests, after.UnfinishedRequests-before.UnfinishedRequests, after.HeldBytes), "20 3 0")
	})
}

func TestAKeptRequestIsFlushedWithinASecond(t *testing.T) {
	flushed := make(chan struct{}, 1)
	q := &queue{stall: func(context.Context) error {
		select {
		case flushed <- struct{}{}:
		default:
		}
		return nil
	}}
	bothWays(t, setup{frozen: true, next: q}, "1s", func(t *testing.T, r *rig) {
		q.seen.Store(0)
		select {
		case <-flushed:
		default:
		}
		r.lasting("slow", time.Minute)
		testtool.Await(t, "the sender", func() bool { return q.seen.Load() == 1 })
		r.pass(time.Second)
		<-flushed
	})
}

func TestWorkThatOutlivesItsRootIsJudgedByItself(t *testing.T) {
	failing := func(context.Context) error { return errors.New("failed") }
	for name, job := range map[string]func(ctx context.Context, r *rig) (rest func()){
		"a span begun before": func(ctx context.Context, r *rig) func() {
			ctx, end := r.start(ctx, "job")
			r.work(ctx, "step", 0)
			return func() { r.fail(ctx); end() }
		},
		"a span begun after": func(ctx context.Context, r *rig) func() {
			return func() { r.span(ctx, "job", func(ctx context.Context) { r.work(ctx, "step", 0); r.fail(ctx) }) }
		},
		"a fine range begun before": func(ctx context.Context, r *rig) func() {
			ctx, span := r.guard("job", 2).Start(ctx)
			return func() { r.work(ctx, "step", 0); r.fail(ctx); span.End() }
		},
		"a fine range begun after": func(ctx context.Context, r *rig) func() {
			return func() {
				_ = r.guard("job", 2).Do(ctx, func(ctx context.Context) error { r.work(ctx, "step", 0); return failing(ctx) })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := frozenRig(t, "error")
			var rest func()
			var above trace.SpanContext
			r.span(background, "root", func(ctx context.Context) {
				r.span(ctx, "handler", func(ctx context.Context) {
					above, rest = trace.SpanContextFromContext(ctx), job(context.WithoutCancel(ctx), r)
				})
			})
			r.pass(20 * time.Second)
			rest()
			r.wantPaths("?/job ?/job/step")
			r.wantVerdicts(verdicts{"job error": 1})
			testtool.Want(t, "the parent", r.one("job").Parent.SpanID(), above.SpanID())
			testtool.Want(t, "the trace", r.one("job").SpanContext.TraceID(), above.TraceID())
		})
	}
}

func TestLateWorkFollowsAKeptRoot(t *testing.T) {
	r := frozenRig(t, "manual")
	var root, soon, slow context.Context
	var endSoon, endSlow func()
	r.span(background, "root", func(ctx context.Context) {
		flight.Keep(ctx)
		root = ctx
		soon, endSoon = r.start(ctx, "soon")
		slow, endSlow = r.start(ctx, "slow")
		r.work(slow, "first", 0)
		testtool.Elsewhere(func() { region(ctx, "never ends") })
	})
	r.wantPaths("root")
	r.work(soon, "begun later", time.Second)
	endSoon()
	r.work(root, "after", time.Second)
	const whole = "root root/after root/soon root/soon/begun later"
	r.wantPaths(whole)

	// What is still open is shown as it stands, and still arrives when it ends.
	r.pass(4 * time.Second)
	r.wantPaths("root root/after root/never ends root/slow root/slow/first root/soon root/soon/begun later")
	testtool.Want(t, "unfinished", []bool{isUnfinished(r.one("slow")), isUnfinished(r.one("never ends"))}, []bool{true, true})
	r.forget()
	r.work(root, "too late", time.Minute)
	endSlow()
	r.wantPaths("?/slow ?/slow/first")
	testtool.Want(t, "its own id", r.one("slow").SpanContext.SpanID(), trace.SpanContextFromContext(slow).SpanID())
	r.pass(time.Second)
	testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
}

func TestAnErrorStormLeavesRoomForOtherRoutes(t *testing.T) {
	r := frozenRig(t, "p99,error")
	r.serve(300, "search", 2*ms)
	r.serve(300, "upload", 2*ms)
	before := bridge.Status()
	const failures = 10_000
	for i := range failures {
		// A few of the failures are much slower than the rest, and so go first.
		ctx, end := r.start(background, "broken", trace.WithTimestamp(r.now().Add(-plus(i%50 == 0, ms, 9*ms))))
		r.fail(ctx)
		end()
		r.pass(ms)
		if i%1000 == 500 {
			r.lasting("search", 200*ms)
			r.span(background, "upload", r.fail)
		}
	}
	got, after := r.kept(func(s tracetest.SpanStub) string { return s.Name }), bridge.Status()
	if got["search"] != 10 || got["upload"] != 10 || got["broken"] < 100 || got["broken"] > 180 {
		t.Errorf("kept %v", got)
	}
	testtool.Want(t, "skipped", int(after.SkippedRequests-before.SkippedRequests), failures-got["broken"])
}

func TestWhatIsUsualRisesSlowly(t *testing.T) {
	r := frozenRig(t, "auto")
	serve := func(length time.Duration, slower int) {
		for until := r.now().Add(length); r.now().Before(until); r.pass(time.Second) {
			r.span(background, "route", func(ctx context.Context) {
				r.work(ctx, "parse", time.Duration(slower)*ms)
				r.work(ctx, "fetch", time.Duration(slower)*4*ms)
			})
		}
	}
	serve(10*time.Minute, 1)
	serve(9*time.Minute, 40)
	r.forget()
	serve(time.Minute, 40)
	got := r.kept(func(s tracetest.SpanStub) string {
		return fmt.Sprint(verdictOf(s), " ", valueOf(s, "rangebridge.culprit_self_ms").AsFloat64(), " ", valueOf(s, "rangebridge.culprit_usual_ms").AsFloat64())
	})
	testtool.Want(t, "in the tenth minute", got, verdicts{"route p99 fetch 160 4": 50})
	serve(49*time.Minute, 40)
	r.forget()
	serve(time.Minute, 40)
	r.wantVerdicts(verdicts{})
}

func TestWhatIsUsualFallsAfterAColdStart(t *testing.T) {
	r := frozenRig(t, "p99")
	r.serve(300, "route", 400*ms)
	r.serve(500, "route", 2*ms)
	r.serve(1, "route", 20*ms)
	r.wantVerdicts(verdicts{"route p99 fetch": 1})
	testtool.Want(t, "usual", valueOf(r.one("route"), "rangebridge.culprit_usual_ms").AsFloat64(), 2)
}

func TestJunkNamesDoNotDisplaceRealRoutes(t *testing.T) {
	testtool.Slow(t)
	r, junk := frozenRig(t, "p99"), 0
	scan := func(paths int) {
		for range paths {
			junk++
			r.lasting(fmt.Sprint("GET /junk/", junk), ms)
		}
	}
	scan(1000)
	for i := range 9000 {
		scan(1)
		r.serve(1, "slow route", 300*ms)
		r.serve(1, "quick route", 2*ms)
		if i >= 1800 && i%200 == 0 {
			r.serve(1, "quick route", 100*ms)
		}
	}
	r.wantVerdicts(verdicts{"quick route p99 fetch": 36})
}

func TestASmallRequestsStallIsKept(t *testing.T) {
	testtool.Slow(t)
	r, random := frozenRig(t, "auto"), rand.New(rand.NewPCG(1, 1))
	serve := func(items int, stall time.Duration) {
		r.span(background, "route", func(ctx context.Context) {
			for range items {
				r.work(ctx, "item", ms)
			}
			r.work(ctx, "merge", ms+stall)
		})
	}
	for range 200 {
		serve(1+random.IntN(1000), 0)
	}
	r.forget()
	serve(3, 100*ms)
	r.wantVerdicts(verdicts{"route stall merge": 1})
}

func TestAStreamsStalledMessageIsShownSoonAfter(t *testing.T) {
	testtool.Slow(t)
	r := frozenRig(t, "auto")
	r.span(background, "stream", func(ctx context.Context) {
		messages := func(length time.Duration) {
			for range length / (200 * ms) {
				r.work(ctx, "message", 2*ms)
				r.pass(198 * ms)
			}
		}
		messages(50 * time.Minute)
		if early := r.kept(verdictOf); len(early) > 6 {
			t.Errorf("a healthy stream gave %v", early)
		}
		r.forget()
		r.work(ctx, "message", 400*ms)
		messages(6 * time.Second)
		top := r.one("stream")
		id := valueOf(top, "rangebridge.culprit_span_id").AsString()
		stalled := slices.IndexFunc(r.spans(), func(s tracetest.SpanStub) bool {
			return s.SpanContext.SpanID().String() == id && s.EndTime.Sub(s.StartTime) == 400*ms
		})
		if keptFor(top) != "stall" || r.culpritOf(top) != "message" || stalled < 0 {
			t.Errorf("the snapshot has %v", top.Attributes)
		}
	})
}

func TestHangsThatFillTheRecorderBeforeAnyIsOverdueAreShown(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		r := frozenRig(t, "auto")
		r.serve(200, "route", 2*ms)
		for i := 0; bridge.Status().Snapshots < 10 && i < 40_000; i++ {
			r.hang("route")
			r.elapsed.Add(int64(50 * time.Microsecond))
			testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 56*mib })
		}
		r.wantVerdicts(verdicts{"route p99 fetch #1": 10})
	}).WantWarnings(t, "64 MiB")
}

func TestPollsThatAnswerAtOnceDoNotMakeTheOthersSlow(t *testing.T) {
	r := frozenRig(t, "auto")
	var waiting []func()
	for i := range 1500 {
		r.span(background, "poll", func(context.Context) { r.pass(ms) })
		_, end := r.start(background, "poll")
		waiting = append(waiting, end)
		if r.pass(39 * ms); i >= 200 { // after 8 s
			waiting[0]()
			waiting = waiting[1:]
		}
	}
	if sent := r.kept(func(s tracetest.SpanStub) string { return s.Name })["poll"]; sent > 30 {
		t.Errorf("%d of 3,000 polls were sent", sent)
	}
}

func TestFrequentStallsAreKeptDuringAnErrorStorm(t *testing.T) {
	r := frozenRig(t, "auto")
	for i := range 1200 {
		for range 10 {
			r.span(background, "broken", r.fail)
		}
		r.serve(1, "route", plus(i%30 == 29, 7*ms, time.Duration(200+i/6)*ms))
	}
	stalls := r.kept(func(s tracetest.SpanStub) string { return s.Name + " " + r.culpritOf(s) })
	testtool.Want(t, "stalls", stalls["route fetch"], 40)
}

func TestStallsDoNotKeepAColdStartInPlace(t *testing.T) {
	r := frozenRig(t, "auto")
	r.serve(150, "route", 400*ms)
	for i := range 8 {
		if r.serve(199, "route", 7*ms); i == 2 {
			r.forget()
		}
		r.serve(1, "route", 330*ms)
	}
	r.wantVerdicts(verdicts{"route p99 fetch": 6})
}

func TestShutdownSendsNoHealthyStream(t *testing.T) {
	r := frozenRig(t, "auto")
	stream, _ := r.start(background, "stream")
	r.hang("stuck")
	for range 400 {
		r.work(stream, "message", 100*ms)
	}
	r.forget()
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	r.wantVerdicts(verdicts{"stuck overdue fetch": 1})
}
