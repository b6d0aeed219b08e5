package flight_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSlowRegionSurvivesAHundredThousandFastOnes(t *testing.T) {
	testtool.Slow(t)
	r, fast, before := frozenRig(t, "1ms"), bridge.NewGuard("fast"), bridge.Status().DroppedRanges
	r.span(background, "root", func(ctx context.Context) {
		many := func() {
			defer region(ctx, "loop").End()
			for range 100_000 {
				call := fast.Region(ctx)
				r.elapsed.Add(10)
				call.End()
			}
		}
		many()
		// Its parent is among the shortest, and has ended before it.
		brief, span := r.guard("brief", 2).Start(ctx)
		slow := region(brief, "slow")
		span.End()
		r.pass(50 * time.Millisecond)
		slow.End()
		many()
	})
	all := paths(r.spans())
	testtool.Want(t, "spans", len(all), 10_000)
	testtool.Want(t, "paths", slices.Compact(all), []string{"root", "root/brief", "root/brief/slow", "root/loop", "root/loop/fast"})
	const dropped = 200_005 - 10_000
	testtool.Want(t, "on the root", valueOf(r.one("root"), "rangebridge.dropped_ranges").AsInt64(), dropped)
	testtool.Want(t, "in Status", bridge.Status().DroppedRanges-before, dropped)
}

func TestLargeRequestFitsTheSDKsDefaultBatcher(t *testing.T) {
	testtool.SetLevel(t, 1)
	slow := &slowExporter{}
	t.Setenv(flight.EnvVar, "all")
	tp := bridge.NewTracerProvider(sdktrace.WithSampler(flight.Sampler(nil)), sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(slow))))
	ctx, root := tp.Tracer("t").Start(background, "root")
	for range 9000 {
		region(ctx, "r").End()
	}
	root.End()
	ctx, cancel := context.WithTimeout(background, time.Minute)
	defer cancel()
	if err := tp.Shutdown(ctx); err != nil || slow.regions != 9000 {
		t.Errorf("%d of 9000 regions arrived: %v", slow.regions, err)
	}
}

type slowExporter struct {
	regions int
	stuck   bool
}

func (e *slowExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	if e.stuck {
		select {}
	}
	runtime.Gosched()
	for _, s := range spans {
		if s.Name() == "r" {
			e.regions++
		}
	}
	return nil
}

func (*slowExporter) Shutdown(context.Context) error { return nil }

const mib = 1 << 20

func bulky(i int) trace.SpanStartOption {
	return trace.WithAttributes(attribute.String("text", fmt.Sprint(i, strings.Repeat("x", 100_000))))
}

func TestRootsThatNeverEndAreLetGo(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		r, before := newRig(t, "manual"), testtool.Heap()
		var roots []context.Context
		for i := range 2000 {
			ctx, _ := r.tracer.Start(background, fmt.Sprint("root ", i))
			_, child := r.tracer.Start(ctx, "child", bulky(i))
			child.End()
			roots = append(roots, ctx)
			if held := bridge.Status().HeldBytes; held > 64*mib {
				t.Fatalf("%d bytes are held", held)
			}
			testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 56*mib })
		}
		if grown, s := testtool.Heap()-before, bridge.Status(); grown > 68*mib || s.AbandonedRequests < 1000 || s.DroppedRanges != s.AbandonedRequests {
			t.Errorf("the heap grew by %d MiB; %+v", grown/mib, s)
		}
		// The oldest still arrives, and says what it lacks. The newest is whole.
		for _, ctx := range []context.Context{roots[0], roots[1999]} {
			flight.Keep(ctx)
			region(ctx, "late").End()
			trace.SpanFromContext(ctx).End()
		}
		r.wantPaths("root 0 root 1999 root 1999/child root 1999/late")
		testtool.Want(t, "lost", valueOf(r.one("root 0"), "rangebridge.dropped_for_memory").AsInt64(), 2)
		testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
		testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
		testtool.WantNoGoroutines(t)
	}).WantWarnings(t, "64 MiB")
}

func TestOneRequestCannotTakeAllTheMemory(t *testing.T) {
	r := newRig(t, "all")
	r.request("root", func(ctx context.Context) {
		for i := range 200 {
			_, child := r.tracer.Start(ctx, "child", bulky(i))
			child.End()
		}
	})
	sent, lost := len(r.spans())-1, int(valueOf(r.one("root"), "rangebridge.dropped_for_memory").AsInt64())
	if sent < 70 || sent > 8*mib/100_000 || sent+lost != 200 {
		t.Errorf("%d children were sent and %d lost", sent, lost)
	}
}

func TestStuckExporterNeverBlocksARequest(t *testing.T) {
	testtool.Run(t, func() {
		tp := bridge.NewTracerProvider(setup{}.providerOptions(&slowExporter{stuck: true})...)
		for i := range 2000 {
			_, root := tp.Tracer("t").Start(background, "root", trace.WithAttributes(attribute.Int("i", i)))
			root.End()
		}
		testtool.WantIn(t, fmt.Sprint(tp.Shutdown(background)), "2000 kept requests were not sent")
		testtool.Want(t, "abandoned", bridge.Status().AbandonedRequests, 2000)
	}, testtool.Env("SOT_KEEP=all", "SOT_SHUTDOWN_TIMEOUT=1s")).WantWarnings(t, "time ran out at shutdown")
}

func TestRegionAllocatesNothing(t *testing.T) {
	testtool.Slow(t)
	for name, tool := range map[string]testtool.Option{"alone": testtool.Env(), "under a tool": testtool.NVTX("NO_EVENTS")} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				r, pinned, loose := newRig(t, "error"), bridge.NewGuard("pinned"), bridge.NewGuard("loose", bridge.WithoutPin())
				r.request("root", func(ctx context.Context) {
					derived, cancel := context.WithCancel(ctx)
					defer cancel()
					for _, g := range []*bridge.Guard{pinned, loose} {
						testtool.Want(t, "allocations", testing.AllocsPerRun(20_000, func() { g.Region(derived).End() }), 0)
					}
				})
			}, tool)
		})
	}
}

func TestBusyStreamsShedRangesAndStillShowAStall(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		r, text := frozenRig(t, "stall"), trace.WithAttributes(attribute.String("text", strings.Repeat("x", 10_000)))
		var streams []context.Context
		for range 10 {
			ctx, _ := r.start(background, "stream")
			streams = append(streams, ctx)
		}
		// Each would fill its own 8 MiB twice over, and together they fill the recorder.
		for range 1500 {
			for _, ctx := range streams {
				r.span(ctx, "message", func(context.Context) { r.pass(ms) }, text)
			}
			testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 56*mib })
		}
		r.span(streams[0], "message", func(context.Context) { r.pass(time.Second) }, text)
		r.pass(6 * time.Second)
		r.wantVerdicts(verdicts{"stream stall message #1": 1})
		testtool.Want(t, "abandoned", bridge.Status().AbandonedRequests, 0)
	}).WantWarnings(t)
}

func TestAHugeRootIsKeptWithoutItsContents(t *testing.T) {
	r := newRig(t, "all")
	ctx, root := r.tracer.Start(background, "root", trace.WithAttributes(attribute.String("text", strings.Repeat("x", 9*mib))))
	region(ctx, "step").End()
	root.End()
	r.wantPaths("root root/step")
	s := r.one("root")
	testtool.Want(t, "text, and what was dropped", fmt.Sprint(len(valueOf(s, "text").AsString()), s.DroppedAttributes, valueOf(s, "rangebridge.dropped_for_memory").AsInt64()), "0 1 1")
}
