package flight_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// These tests need real goroutines and real time. Each waits for the looks that it needs. What is
// made of looks is tested in package why, and how often that is right in the integration tests.

func needLooks(t *testing.T) {
	if goroutine.Current() == goroutine.Unknown {
		t.Skip("this platform cannot tell goroutines apart")
	}
	testtool.Must(goroutine.NewLooker())
}

func watchedRig(t *testing.T, options ...sdktrace.TracerProviderOption) *rig {
	needLooks(t)
	return setup{watched: true, options: options}.rig(t, "5ms")
}

//go:noinline
func awaitLock(mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock()
}

// stall waits in awaitLock until the watchdog has taken that many more looks.
func stall(looks uint64) {
	var mu sync.Mutex
	mu.Lock()
	go func() {
		defer mu.Unlock()
		for goal, naps := bridge.Status().Looks+looks, 1; bridge.Status().Looks < goal; naps++ {
			if time.Sleep(time.Millisecond); naps%400 == 0 {
				flight.Tick() // the watchdog leaves a long wait to the recorder's loop
			}
		}
	}()
	awaitLock(&mu)
}

const inLock = "flight_test.awaitLock"

// inferred returns the paths of the inferred spans that have a line.
func (r *rig) inferred() []string {
	spans := slices.DeleteFunc(r.spans(), func(s tracetest.SpanStub) bool {
		return valueOf(s, "rangebridge.inferred").AsBool() && valueOf(s, "rangebridge.why_at").AsString() == ""
	})
	return slices.Compact(slices.DeleteFunc(paths(spans), func(path string) bool { return !strings.Contains(path, "flight_test.") }))
}

// wantLock allows for a machine that really held the process up.
func wantLock(t *testing.T, root tracetest.SpanStub) {
	t.Helper()
	cause, at := valueOf(root, "rangebridge.why").AsString(), valueOf(root, "rangebridge.why_at").AsString()
	blamesProcess := slices.Contains([]string{"starved", "throttled", "gc"}, cause) && valueOf(root, "rangebridge.culprit").AsString() == ""
	if !blamesProcess && (cause != "lock" || !strings.HasPrefix(at, inLock+" why_test.go:") || valueOf(root, "rangebridge.why_ms").AsFloat64() <= 0) {
		t.Errorf("the root has %v", root.Attributes)
	}
}

func TestAStallWithNoGuardGetsALine(t *testing.T) {
	r := watchedRig(t)
	r.request("request", func(context.Context) { stall(30) })
	wantLock(t, r.one("request"))
	testtool.Want(t, "inferred spans", r.inferred(), []string{"request/" + inLock})
	span := r.one(inLock)
	testtool.WantIn(t, valueOf(span, "code.stacktrace").AsString(), "sync.(*Mutex).Lock\n\t", "flight_test.stall\n\t", "why_test.go:")
	testtool.Want(t, "marked as unsampled", valueOf(span, "rangebridge.unsampled").AsBool(), true)
}

func TestALineIsMadeOutsideTheProcessorsCalls(t *testing.T) {
	needLooks(t)
	r := setup{watched: true, front: oneAtATime}.rig(t, "5ms")
	r.request("request", func(context.Context) { stall(30) })
	wantLock(t, r.one("request"))
}

func TestAStallIsFoundOnAnyOfARequestsGoroutines(t *testing.T) {
	r := watchedRig(t)
	r.request("request", func(ctx context.Context) {
		testtool.Elsewhere(func() {
			defer region(ctx, "shard").End()
			stall(60)
		})
	})
	wantLock(t, r.one("request"))
	if got := r.inferred(); !slices.Contains(got, "request/shard/"+inLock) {
		t.Error("the inferred spans are", got)
	}
}

func TestAGoroutineThatHandedItsSpanOnIsNotBlamed(t *testing.T) {
	r := watchedRig(t)
	_, span := r.tracer.Start(background, "handed on")
	stall(10)
	testtool.Elsewhere(func() { span.End() })

	r.tracer.Start(background, "handed on, and hung")
	stall(10)
	r.request("next", func(context.Context) {})
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	testtool.Want(t, "inferred spans", len(r.inferred()), 0)
	for _, name := range []string{"handed on", "handed on, and hung"} {
		testtool.Want(t, "the line of "+name, valueOf(r.one(name), "rangebridge.why_at").AsString(), "")
	}
}

// hang returns when that many requests, a minute old, are waiting in awaitLock. They do until the test ends.
func hang(t *testing.T, tracer trace.Tracer, requests int) {
	var mu sync.Mutex
	mu.Lock()
	t.Cleanup(mu.Unlock)
	begun := make(chan goroutine.Handle, requests)
	for range requests {
		go func() {
			_, span := tracer.Start(background, "hung", trace.WithTimestamp(time.Now().Add(-time.Minute)))
			defer span.End()
			begun <- goroutine.CurrentHandle()
			awaitLock(&mu)
		}()
	}
	looker := testtool.Must(goroutine.NewLooker())
	for range requests {
		h := <-begun
		testtool.Await(t, "a request to wait", func() bool { return looker.Look(h, nil).State == goroutine.Parked })
	}
}

func TestEvenInACrowdASnapshotHasItsLine(t *testing.T) {
	r := watchedRig(t)
	began, before := time.Now(), bridge.Status().Looks
	hang(t, r.tracer, 3000)
	flight.Tick()
	if looks := float64(bridge.Status().Looks - before); looks > flight.MostLooks(time.Since(began)) {
		t.Errorf("%v looks in %v", looks, time.Since(began))
	}
	spans := r.spans()
	wantLock(t, spans[slices.IndexFunc(spans, func(s tracetest.SpanStub) bool { return keptFor(s) != "" })])
	testtool.Want(t, "inferred spans", r.inferred(), []string{"hung/" + inLock})
}

func TestTheWatchdogCanBeTurnedOff(t *testing.T) {
	t.Setenv("SOT_WHY", "off")
	r := watchedRig(t)
	before := bridge.Status().Looks
	hang(t, r.tracer, 1)
	flight.Tick()
	r.wantPaths("hung")
	testtool.Want(t, "looks", bridge.Status().Looks, before)
	testtool.Want(t, "the reason", bridge.Status().NoLooks, "SOT_WHY is off")
}

// blanker is a processor that blanks a span's line and stack as it starts.
type blanker struct{ sdktrace.SpanProcessor }

func (blanker) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	for _, kv := range slices.Clone(s.Attributes()) {
		if kv.Key == "rangebridge.why_at" || kv.Key == "code.stacktrace" {
			s.SetAttributes(kv.Key.String("blank"))
		}
	}
}

func TestAScrubberHasTheLastWordOnLines(t *testing.T) {
	r := watchedRig(t, sdktrace.WithSpanProcessor(blanker{tracetest.NewSpanRecorder()}))
	r.request("request", func(context.Context) { stall(30) })
	hang(t, r.tracer, 1)
	flight.Tick()
	blanks := 0
	for _, s := range r.spans() {
		text := fmt.Sprint(s.Attributes)
		if blanks += strings.Count(text, "blank"); strings.Contains(text, ".go:") {
			t.Errorf("%s has %s", s.Name, text)
		}
	}
	if blanks < 4 {
		t.Errorf("only %d attributes were scrubbed", blanks)
	}
}

func TestTheWhyIsThatOfTheCallThatWasWaitedFor(t *testing.T) {
	r, never := watchedRig(t), make(chan struct{})
	defer close(never)
	r.request("request", func(ctx context.Context) {
		for range 3 {
			go func() {
				defer region(ctx, "fetch").End()
				<-never
			}()
		}
		defer region(ctx, "fetch").End()
		stall(120)
	})
	wantLock(t, r.one("request"))
}

func TestSlowWorkOnTheSideIsNotBlamedForAWaitThatOutlastsIt(t *testing.T) {
	for _, inRegion := range []bool{false, true} {
		t.Run(fmt.Sprint("in a region: ", inRegion), func(t *testing.T) {
			r := watchedRig(t)
			r.request("request", func(ctx context.Context) {
				var mu sync.Mutex
				mu.Lock()
				go func() {
					_, audit := r.tracer.Start(ctx, "audit")
					stall(80)
					audit.End()
					stall(4)
					mu.Unlock()
				}()
				if inRegion {
					defer region(ctx, "step").End()
				}
				awaitLock(&mu)
			})
			wantLock(t, r.one("request"))
			if culprit := valueOf(r.one("request"), "rangebridge.culprit").AsString(); culprit == "audit" {
				t.Error("the culprit is", culprit)
			}
		})
	}
}

// wantNotBlamedInACrowd serves usual requests, and then many at once that wait for a lock in between.
func (r *rig) wantNotBlamedInACrowd(child string, serve func(between func())) {
	r.t.Helper()
	for range 120 {
		serve(func() {})
	}
	r.forget()
	var mu sync.Mutex
	var all testtool.Group
	mu.Lock()
	for range 80 { // more than are looked at
		all.Go(func() { serve(func() { awaitLock(&mu) }) })
	}
	stall(1000)
	mu.Unlock()
	all.Wait()
	verdicts := r.kept(verdictOf)
	if verdicts["request 20ms "+child] > 0 || verdicts["request 20ms"]+verdicts["request 20ms request"] == 0 {
		r.t.Error(verdicts)
	}
}

func TestInACrowdAProducerIsNotBlamedForItsConsumer(t *testing.T) {
	needLooks(t)
	r := setup{watched: true}.rig(t, "20ms")
	serve := func(between func()) {
		r.request("request", func(ctx context.Context) {
			items := make(chan int)
			go func() {
				defer close(items)
				_, span := r.tracer.Start(ctx, "produce")
				defer span.End()
				items <- 1
				time.Sleep(time.Millisecond)
				items <- 2
			}()
			<-items
			between()
			for range items {
			}
		})
	}
	r.wantNotBlamedInACrowd("produce", serve)
}

func TestInACrowdACallThatIsLeftOpenIsNotBlamed(t *testing.T) {
	for name, run := range map[string]func(func()){"on the root's goroutine": func(call func()) { call() }, "on another": testtool.Elsewhere} {
		t.Run(name, func(t *testing.T) {
			needLooks(t)
			r := setup{watched: true}.rig(t, "20ms")
			client := r.Tracer("go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp")
			serve := func(between func()) {
				r.request("request", func(ctx context.Context) {
					run(func() {
						_, span := client.Start(ctx, "GET", trace.WithSpanKind(trace.SpanKindClient))
						defer span.End()
						time.Sleep(time.Millisecond)
						between()
					})
				})
			}
			r.wantNotBlamedInACrowd("GET", serve)
		})
	}
}

func TestADispatchersIdlingIsNotBlamed(t *testing.T) {
	r, jobs, spans := watchedRig(t), make(chan context.Context), make(chan trace.Span)
	defer close(jobs)
	go func() {
		for ctx := range jobs {
			_, span := r.tracer.Start(ctx, "job")
			spans <- span
		}
	}()
	r.request("quick", func(ctx context.Context) {
		jobs <- ctx
		(<-spans).End()
	})
	r.forget()
	r.request("request", func(ctx context.Context) {
		jobs <- ctx
		<-spans
		stall(30)
	})
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	testtool.Want(t, "inferred spans", r.inferred(), []string{"request/" + inLock})
}
