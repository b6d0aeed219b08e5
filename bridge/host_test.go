package bridge_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

func TestPinsStayInsideTheThreadLimit(t *testing.T) {
	for name, rangeFirst := range map[string]bool{"set at the start": false, "set after the first range": true} {
		t.Run(name, func(t *testing.T) {
			const goroutines = 400
			res := underNVTX(t, func() {
				if rangeFirst {
					open("worker").End()
				}
				debug.SetMaxThreads(200)
				var inside, all testtool.Group
				inside.Add(goroutines)
				for range goroutines {
					all.Go(func() {
						defer open("worker").End()
						inside.Done()
						inside.Wait()
					})
				}
				all.Wait()
				if s := bridge.Status(); s.MaxPinned > 50 || s.Fallbacks < goroutines-51 || debug.SetMaxThreads(10_000) != 200 {
					t.Errorf("afterwards: %+v", s)
				}
			})
			res.NVTX.WantBalanced(t)
			res.WantWarnings(t, "SetMaxThreads")
		})
	}
}

func TestHandlerRunsOutsideStartAndEnd(t *testing.T) {
	underNVTX(t, func() {
		started, handled := make(chan struct{}), make(chan struct{})
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {
			<-started // would never come, inside Start
			open("handler's").End()
			close(handled)
		}))
		a := open("a")
		testtool.Elsewhere(func() { open("past the budget").End() })
		a.End()
		close(started)
		<-handled
	}, testtool.Env("SOT_MAX_PINNED=1")).NVTX.WantOutline(t, "a ~past the budget handler's")
}

// countingContext counts the look-ups that walk all the way up to it.
type countingContext struct {
	context.Context
	walks int
}

func (c *countingContext) Value(any) any {
	c.walks++
	return nil
}

func TestDeepChainsAreNotWalked(t *testing.T) {
	testtool.Run(t, func() {
		tp := bridge.NewTracerProvider()
		walks := func(start func(context.Context) context.Context) int {
			root := &countingContext{Context: background}
			ctx := start(root)
			root.walks = 0
			for range 1000 {
				ctx = start(ctx)
			}
			return root.walks
		}
		spans := func(tp trace.TracerProvider) func(context.Context) context.Context {
			tracer := tp.Tracer("t")
			return func(ctx context.Context) context.Context { ctx, _ = tracer.Start(ctx, "x"); return ctx }
		}
		g := bridge.NewGuard("g", bridge.WithTracerProvider(tp), bridge.WithLevel(0))
		check := func(when string) {
			for name, start := range map[string]func(context.Context) context.Context{
				"tracer": spans(tp), "behind a wrapper": spans(bridge.Mirror(foreign{TracerProvider: tp})),
				"filtered": spans(bridge.Mirror(tp.Unwrap(), bridge.WithScopeFilter(func(string) bool { return false }))),
				"guard":    func(ctx context.Context) context.Context { ctx, _ = g.Start(ctx); return ctx },
			} {
				testtool.Want(t, name+" "+when, walks(start), walks(spans(tp.Unwrap())))
			}
		}
		w := testtool.Must(profiler.Start())
		check("in a window")
		testtool.Must(w.Stop())
		check("after one")
	})
}

func TestEventsDoNotCrowdOutNames(t *testing.T) {
	log := testtool.Run(t, func() {
		tracer := bridge.NewTracerProvider().Tracer("t")
		_, span := tracer.Start(background, "noisy")
		for i := range engine.MaxNames + 1 {
			span.AddEvent(fmt.Sprint("event ", i))
		}
		span.End()
		_, span = tracer.Start(background, "later span")
		span.End()
		for i := range engine.MaxNames + 1 {
			_, span = bridge.NewGuard("formatted").StartNamed(background, func() string { return fmt.Sprint("range ", i) })
			span.End()
		}
		open("later guard").End()
		_ = bridge.NewTracerProvider().Shutdown(background)
	}, testtool.ITT(), testtool.Env("SOT_EVENT_LEVEL=1")).ITT
	log.One(t, "later span")
	log.One(t, "later guard")
}

func TestEndingWhileWorkersGoOn(t *testing.T) {
	for name, end := range map[string]func(*bridge.TracerProvider){
		"Exit": func(*bridge.TracerProvider) { bridge.Exit(0) },
		"Shutdown": func(tp *bridge.TracerProvider) {
			if err := tp.Shutdown(background); err != nil {
				panic(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ending := testtool.Env()
			if name == "Exit" {
				ending = testtool.ExitCode(0)
			}
			underNVTX(t, func() {
				// Its slow shutdown lets open ranges pile up, so that closing them takes a while.
				tp := bridge.NewTracerProvider(sdktrace.WithSpanProcessor(&gate{SpanRecorder: tracetest.NewSpanRecorder(), begun: make(chan struct{})}))
				owned, unowned := bridge.NewGuard("owned", bridge.WithTracerProvider(tp)), bridge.NewGuard("unowned")
				var laps atomic.Int64
				for w := range 51 {
					go func() {
						tracer := tp.Tracer("t")
						for ; ; laps.Add(1) {
							var span trace.Span
							switch w % 3 {
							case 0:
								_, span = tracer.Start(background, "span")
							case 1:
								_, span = owned.Start(background)
							default:
								_, span = unowned.Start(background)
							}
							time.Sleep(20 * time.Millisecond)
							span.End()
						}
					}()
				}
				// This one is sure to begin a span at any moment of the ending, and ends none.
				go func() {
					tracer := tp.Tracer("t")
					for range 1500 {
						time.Sleep(100 * time.Microsecond)
						for range 30 {
							tracer.Start(background, "endless")
						}
					}
				}()
				testtool.Await(t, "the workers", func() bool { return laps.Load() > 100 })
				end(tp)
			}, ending).NVTX.WantBalanced(t)
		})
	}
}

func TestShutdownSaysWhatStaysOpen(t *testing.T) {
	underNVTX(t, func() {
		r, inside := newRig(), make(chan struct{})
		go r.guard("stuck").Do(background, func(context.Context) error { close(inside); select {} }) //nolint:errcheck // it never returns
		<-inside
		testtool.WantIn(t, fmt.Sprint(r.Shutdown(background)), `"stuck"`, "still open")
	})
}

func TestStrayUnlockHarmsNobodyElse(t *testing.T) {
	for _, strays := range []int{1, 5} {
		t.Run(fmt.Sprint(strays), func(t *testing.T) {
			const each, nap = 50, 200 * time.Microsecond
			res := underNVTX(t, func() {
				var all testtool.Group
				for range 8 {
					all.Go(func() {
						for range each {
							span := open("careless")
							for range strays {
								runtime.UnlockOSThread()
							}
							wander()
							span.End()
						}
					})
					all.Go(func() {
						for range each {
							span := open("innocent")
							time.Sleep(nap)
							span.End()
						}
					})
				}
				all.Wait()
				testtool.Want(t, "pins", bridge.Status().Pinned, 0)
			})
			wrong := slices.DeleteFunc(res.NVTX.Named("innocent"), func(e *testtool.Event) bool {
				return e.Call == "push" && e.Parent == nil && e.End-e.Start >= nap
			})
			if n := len(res.NVTX.Named("innocent")); n != 8*each || len(wrong) > 0 {
				t.Errorf("%d of %d innocent ranges are wrong", len(wrong), n)
			}
			if strays == 1 {
				res.NVTX.WantBalanced(t)
				res.WantWarnings(t)
			} else {
				res.WantWarnings(t, `"careless" lost its thread`)
			}
		})
	}
}

func TestMirrorOfOurOwnAppliesItsFilter(t *testing.T) {
	underNVTX(t, func() {
		r := newRig()
		view := bridge.Mirror(r.TracerProvider, bridge.WithScopeFilter(func(scope string) bool { return scope != "noisy" }))
		spanOf(view.Tracer("noisy"))()
		spanOf(view.Tracer("quiet"))()
		testtool.Want(t, "Shutdown", view.Shutdown(background), nil)
		spanOf(r.Tracer("after"))()
		testtool.Want(t, "spans", r.names(), []string{"span", "span"})
	}).NVTX.WantOutline(t, "~span")
}

func TestFineSpanCastsAsItsAncestorDoes(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		sampler.SetSpanLevel(1)
		r := newRig()
		ctx, parent := r.guard("parent").Start(background)
		defer parent.End()
		ctx, fine := r.guard("fine", bridge.WithLevel(2)).Start(ctx)
		defer fine.End()
		if rw, ok := trace.SpanFromContext(ctx).(sdktrace.ReadWriteSpan); !ok || rw.Name() != "parent" || !rw.SpanContext().Equal(parent.SpanContext()) {
			t.Errorf("a %T cannot be read", trace.SpanFromContext(ctx))
		}
	})
}

func TestOnlyANewNameMakesAMark(t *testing.T) {
	log := underNVTX(t, func() {
		_, span := bridge.NewTracerProvider().Tracer("t").Start(background, "a")
		for _, name := range []string{"a", "b", "b", "a"} {
			span.SetName(name)
		}
		span.End()
	}).NVTX
	var marks []string
	for _, m := range log.Calls("mark") {
		marks = append(marks, m.Name)
	}
	testtool.Want(t, "marks", marks, []string{"renamed: b", "renamed: a"})
}

func TestEachWayOfFailingLeavesOneMark(t *testing.T) {
	log := underNVTX(t, func() {
		tp := bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample()))
		g := bridge.NewGuard("g", bridge.WithTracerProvider(tp))
		_ = g.Do(background, func(context.Context) error { return context.Canceled })
		_, span := g.Start(background)
		span.SetStatus(codes.Error, "why")
		span.End()
		testtool.Want[any](t, "panic", panicOf(func() {
			_, span := g.Start(background)
			defer span.End()
			panic("boom")
		}), "boom")
	}).NVTX
	marked := map[string]int{}
	for _, m := range log.Named("exception") {
		marked[m.Fields["span_id"]]++
	}
	testtool.Want(t, "marks of each span", slices.Collect(maps.Values(marked)), []int{1, 1, 1})
}

// callingWriter is a log writer that calls something while it holds the logger's lock.
type callingWriter func(line string)

func (w callingWriter) Write(p []byte) (int, error) {
	w(string(p))
	return os.Stderr.Write(p)
}

func TestWarningsGetPastABusyLog(t *testing.T) {
	warn := func() { bridge.Mirror(nil).RegisterSpanProcessor(tracetest.NewSpanRecorder()) }
	t.Run("the writer exits", func(t *testing.T) {
		testtool.Run(t, func() {
			log.SetOutput(callingWriter(func(string) { warn(); bridge.Exit(3) }))
			log.Print("fatal")
		}, testtool.ExitCode(3)).WantWarnings(t, "takes no span processors")
	})
	t.Run("the writer flushes", func(t *testing.T) {
		testtool.Run(t, func() {
			tp := bridge.NewTracerProvider()
			log.SetOutput(callingWriter(func(string) { _ = tp.ForceFlush(background) }))
			warn()
			warn()
			_ = tp.Shutdown(background)
			os.Exit(3)
		}, testtool.ExitCode(3)).WantWarnings(t, "takes no span processors", "takes no span processors")
	})
}
