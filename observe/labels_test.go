package observe

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/observe/internal/proflabel"
)

func labelled(t *testing.T, sampling sdktrace.Sampler) *program {
	t.Cleanup(ProfileLabels())
	return newProgram(t, sampling)
}

// wantLabels checks the calling goroutine's labels against keys and values in turn.
func wantLabels(t *testing.T, pairs ...string) {
	t.Helper()
	testtool.Want(t, "labels", maps.Collect(proflabel.Current().All), maps.Collect(proflabel.New(pairs...).All))
}

func TestLabelsOfSpansFineRangesAndRegions(t *testing.T) {
	p, held := labelled(t, sdktrace.AlwaysSample()), entries(&theLabeller.stacks)
	want := func(name string, span trace.Span) {
		t.Helper()
		ids := span.SpanContext()
		wantLabels(t, "range", name, "span_name", "request", "span_id", ids.SpanID().String(), "trace_id", ids.TraceID().String())
	}
	ctx, root := p.Start(t.Context(), "request")
	want("request", root)
	ctx, stage := p.guard("stage").Start(ctx)
	ctx, fine := p.fine("fine").Start(ctx)
	region := p.fine("region").Region(ctx)
	want("region", stage)
	region.End()
	want("fine", stage)
	fine.End()
	want("stage", stage)
	stage.End()
	want("request", root)
	root.End()
	wantLabels(t)
	testtool.Want(t, "goroutines remembered", entries(&theLabeller.stacks), held)

	testtool.Want(t, "spans", len(p.spans.Ended()), 2)
	for _, s := range p.spans.Ended() {
		testtool.Want(t, s.Name(), s.Attributes(), []attribute.KeyValue{profileIDKey.String(s.SpanContext().SpanID().String())})
	}
}

func TestAnUnsampledRequestDropsInheritedIDs(t *testing.T) {
	sampled, unsampled := labelled(t, sdktrace.AlwaysSample()), newProgram(t, sdktrace.NeverSample())
	_, startUp := sampled.Start(t.Context(), "start-up")
	defer startUp.End()
	testtool.Elsewhere(func() {
		_, span := unsampled.Start(t.Context(), "job")
		wantLabels(t, "range", "job", "span_name", "job")
		span.End()
		wantLabels(t)
	})
}

func TestAWorkerKeepsInheritedLabelsOnlyWhileItWorksForThatRange(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	pprof.Do(t.Context(), pprof.Labels("tenant", "a"), func(ctx context.Context) {
		ctx, request := p.Start(ctx, "request")
		testtool.Elsewhere(func() {
			p.fine("part").Region(ctx).End()
			wantLabels(t, "tenant", "a", "range", "request", "span_name", "request")
			request.End()
			p.fine("late part").Region(ctx).End()
			wantLabels(t, "tenant", "a")
		})
	})
}

func TestLabelsFollowANewName(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	ctx, root := p.Start(t.Context(), "GET")
	pprof.Do(ctx, pprof.Labels("tenant", "a"), func(ctx context.Context) {
		root.SetName("GET /")
		wantLabels(t, "tenant", "a", "range", "GET /", "span_name", "GET /")
		pprof.Do(ctx, pprof.Labels(), func(context.Context) {})
		root.SetName("GET /a")
	})
	wantLabels(t, "range", "GET /a", "span_name", "GET /a")

	ctx, child := p.Start(ctx, "router")
	region := p.fine("match").Region(ctx)
	root.SetName("GET /b")
	wantLabels(t, "range", "match", "span_name", "GET /b")
	testtool.Elsewhere(func() { child.SetName("routed") })
	region.End()
	wantLabels(t, "range", "routed", "span_name", "GET /b")
	child.End()
	wantLabels(t, "range", "GET /b", "span_name", "GET /b")
	root.End()
	wantLabels(t)
}

func TestTheProgramsOwnLabelsStay(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	pprof.Do(t.Context(), pprof.Labels("tenant", "a", "range", "theirs"), func(ctx context.Context) {
		// The labels are the goroutine's, whichever context the range is given.
		_, span := p.Start(t.Context(), "other")
		wantLabels(t, "tenant", "a", "range", "other", "span_name", "other")
		span.End()
		wantLabels(t, "tenant", "a", "range", "theirs")

		ctx, span = p.Start(ctx, "request")
		outer := p.fine("outer").Region(ctx)
		inner := p.fine("inner").Region(ctx)
		pprof.Do(ctx, pprof.Labels("phase", "1"), func(ctx context.Context) {
			wantLabels(t, "tenant", "a", "phase", "1", "range", "request", "span_name", "request")
			region := p.fine("region").Region(ctx)
			wantLabels(t, "tenant", "a", "phase", "1", "range", "region", "span_name", "request")
			region.End()
			wantLabels(t, "tenant", "a", "phase", "1", "range", "request", "span_name", "request")
		})
		inner.End()
		wantLabels(t, "tenant", "a", "range", "outer", "span_name", "request")
		outer.End()

		pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("user", "b")))
		span.End()
		wantLabels(t, "tenant", "a", "user", "b", "range", "theirs")
	})
	wantLabels(t)
}

func TestAContextHasARangesLabelsOnlyWhileItIsOpen(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	ctx, root := p.Start(pprof.WithLabels(t.Context(), pprof.Labels("tenant", "a")), "request")
	defer root.End()
	ctx, span := p.Start(ctx, "child")
	pprof.Do(ctx, pprof.Labels(), func(context.Context) {
		wantLabels(t, "tenant", "a", "range", "child", "span_name", "request")
		span.End()
	})
	wantLabels(t, "tenant", "a", "range", "request", "span_name", "request")
}

func TestAnEndElsewhereRelabelsNobody(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	ctx, span := p.Start(t.Context(), "handed over")
	region := p.fine("region").Region(ctx)
	testtool.Elsewhere(func() {
		inherited := proflabel.Current()
		region.End()
		span.End()
		testtool.Want(t, "labels are untouched", proflabel.Current() == inherited, true)
	})
	p.fine("next").Region(t.Context()).End()
	wantLabels(t)
}

// The runtime gives a dead goroutine's ID to the next, so many of these share one.
func TestADeadGoroutinesRangesRelabelNobody(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	for range 200 {
		var outer, inner trace.Span
		testtool.Elsewhere(func() {
			pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("who", "dead")))
			_, outer = p.Start(t.Context(), "outer")
			_, inner = p.Start(t.Context(), "inner")
		})
		testtool.Elsewhere(func() {
			p.fine("own").Region(t.Context()).End()
			wantLabels(t)
			inner.End()
			wantLabels(t)
			outer.End()
			wantLabels(t)
		})
	}
}

func TestLabelsNameTheLastRangeStillOpen(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	testtool.Check(t, 100, func(r *rand.Rand) {
		var names []string
		var ends []func()
		isRegion := map[string]bool{}
		for step := 0; step < 20 || len(names) > 0; step++ {
			if step < 20 && (len(names) == 0 || r.IntN(3) > 0) {
				name := fmt.Sprint("range ", step)
				names = append(names, name)
				if r.IntN(2) == 0 {
					isRegion[name] = true
					ends = append(ends, p.fine(name).Region(t.Context()).End)
				} else {
					_, span := p.Start(t.Context(), name)
					ends = append(ends, func() { span.End() })
				}
			} else {
				i := r.IntN(len(names))
				end := ends[i]
				names, ends = slices.Delete(names, i, i+1), slices.Delete(ends, i, i+1)
				if len(names) > 0 && r.IntN(4) == 0 {
					testtool.Elsewhere(end)
					continue
				}
				end()
				// The regions directly inside it go with it.
				for i < len(names) && isRegion[names[i]] {
					defer testtool.Elsewhere(ends[i])
					names, ends = slices.Delete(names, i, i+1), slices.Delete(ends, i, i+1)
				}
			}
			if len(names) == 0 {
				wantLabels(t)
			} else {
				testtool.Want(t, "range", maps.Collect(proflabel.Current().All)["range"], names[len(names)-1])
			}
		}
	})
}

func TestADispatchersStackStaysUnderTheCap(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	_, loop := p.Start(t.Context(), "loop")
	var inFlight []trace.Span
	for i := range 5 * maxDepth {
		_, span := p.Start(t.Context(), fmt.Sprint("job ", i%7))
		inFlight = append(inFlight, span)
		// At first two jobs are in flight, and later more than the cap.
		if i > 1 && i < 3*maxDepth {
			testtool.Elsewhere(func() { inFlight[i-2].End() })
		}
	}
	shard := theLabeller.stacks.lock(currentGoroutine())
	depth := len(shard.entries[currentGoroutine()])
	shard.Unlock()
	if depth > maxDepth {
		t.Errorf("%d ranges are remembered", depth)
	}
	for _, span := range inFlight {
		span.End()
	}
	wantLabels(t, "range", "loop", "span_name", "loop")
	loop.End()
	wantLabels(t)
}

func TestARangeThatOutlivesStopStillRestoresLabels(t *testing.T) {
	p, stop := newProgram(t, sdktrace.NeverSample()), ProfileLabels()
	_, span := p.Start(t.Context(), "request")
	stop()
	defer p.fine("after stop").Region(t.Context()).End()
	wantLabels(t, "range", "request", "span_name", "request")
	span.End()
	wantLabels(t)
}

func TestARegionWithNoEndStopsLabellingWithTheRangeAroundIt(t *testing.T) {
	p := labelled(t, sdktrace.NeverSample())
	ctx, root := p.Start(t.Context(), "request")
	func() {
		defer func() { _ = recover() }()
		_ = p.guard("work").Do(ctx, func(ctx context.Context) error {
			p.fine("skipped").Region(ctx)
			p.fine("skipped too").Region(t.Context())
			panic("before the Ends")
		})
	}()
	wantLabels(t, "range", "request", "span_name", "request")

	outer := p.fine("outer").Region(ctx)
	late := p.fine("late").Region(ctx)
	outer.End()
	wantLabels(t, "range", "request", "span_name", "request")
	next := p.fine("next").Region(ctx)
	late.End()
	wantLabels(t, "range", "next", "span_name", "request")
	next.End()
	root.End()
	wantLabels(t)
}

func TestLabelsLeftByAnEndElsewhereGoOnceTheObserverRunsAgain(t *testing.T) {
	p, stop := newProgram(t, sdktrace.NeverSample()), ProfileLabels()
	_, span := p.Start(t.Context(), "handed over")
	testtool.Elsewhere(func() { span.End() })
	stop()
	defer ProfileLabels()()
	p.fine("next").Region(t.Context()).End()
	wantLabels(t)
}
