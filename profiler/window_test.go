package profiler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

func TestWindowRecordsWhatBeginsInIt(t *testing.T) {
	testtool.SetLevel(t, 1)
	unsampled := bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())).Tracer("lib")
	_, before := guard("before").Start(background)
	var left trace.Span
	o := record(t, func() {
		before.End()
		ctx, span := unsampled.Start(profiler.WithTrack(background, "worker"), "ordinary")
		bridge.Mark(ctx, "mark")
		_, batch := guard("batch").StartBatch(background, []context.Context{ctx})
		batch.End()
		span.End()
		_, left = guard("left open").Start(background)
		if _, err := profiler.Start(); !errors.Is(err, profiler.ErrBusy) || !bridge.Status().Recording {
			t.Errorf("a second Start gave %v", err)
		}
	})
	o.wantSlices(t, "ordinary, batch, left open")
	o.wantEverywhere(t, "clipped there: 1")
	testtool.WantIn(t, o.text[profiler.ChromeTimeline], `"name":"worker"`, `"name":"mark"`, `"clipped":true`, `"Go heap (bytes)"`, `"GC cycles"`,
		`"span_id":"`+left.SpanContext().SpanID().String())
	if len(o.phase("s")) != 1 || len(o.phase("f")) != 1 {
		t.Error("the link is not one arrow")
	}
	record(t, func() { left.End(); tick("next") }).wantSlices(t, "next")
	if sampler.Level() != 1 || bridge.Status().Recording {
		t.Errorf("afterwards: %+v", bridge.Status())
	}
}

func TestEmptyWindowSaysWhy(t *testing.T) {
	record(t, func() { tick("off") }, profiler.WithLevel(0)).wantEverywhere(t, "SOT_EVENT_LEVEL is 0")
	record(t, func() {}).wantEverywhere(t, "no guard of level 3 or less")
}

func TestCapIsCountedInEachOutput(t *testing.T) {
	o := record(t, func() {
		for i := range 10 {
			tick(fmt.Sprint(i))
		}
	}, profiler.WithMaxRanges(3))
	o.wantSlices(t, "0, 1, 2")
	o.wantEverywhere(t, "cap of 3: 7")
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "</title><script>\"\\ %s &amp; \x1b[2J\n\xff\uffff"
	attrs := []attribute.KeyValue{
		attribute.Float64("nan", math.NaN()), attribute.Float64("inf", math.Inf(-1)), attribute.Int64("big", 1<<60),
		attribute.Float64Slice("list", []float64{math.NaN()}), attribute.String(hostile, hostile), attribute.Int("span_id", 1),
	}
	body := func() {
		ctx, span := guard(hostile, bridge.WithDomain(hostile)).Start(profiler.WithTrack(background, hostile), trace.WithAttributes(attrs...))
		span.SetAttributes(attribute.Int("span_id", 2))
		bridge.Mark(ctx, hostile)
		profiler.Alloc(ctx, hostile, 0x1000, 64)
		span.End()
	}
	o := record(t, body, profiler.WithAttributes())
	o.wantSlices(t, strings.ToValidUTF8(hostile, "\uFFFD"))
	testtool.WantIn(t, o.svgText, `</title><script>"\ %s &amp; \x1b[2J\n`)
	testtool.WantIn(t, string(o.phase("X")[0].Args["attributes"]), `"nan":"NaN"`, `"big":"1152921504606846976"`, `"span_id":2`)
	if kept := record(t, body).phase("X")[0].Args["attributes"]; kept != nil {
		t.Errorf("attributes were kept unasked: %s", kept)
	}
}

func TestMemory(t *testing.T) {
	var none context.Context
	profiler.Alloc(background, "before", 0x9000, 1)
	o := record(t, func() {
		ctx, span := guard("owner").Start(background)
		profiler.Alloc(ctx, "a", 0x1000, 1024)
		profiler.Alloc(none, "b", math.MaxUint32-4096, 2048)
		profiler.Free(0x1000)
		profiler.Free(0x1000)
		profiler.Free(0x9000)
		profiler.Alloc(ctx, "negative", 0x2000, -1)
		profiler.Alloc(ctx, "empty", 0, 0)
		profiler.Alloc(ctx, "b again", math.MaxUint32-4096, 512)
		span.End()
	})
	var live []string
	for _, e := range o.phase("C") {
		if e.Name == "Tracked memory (bytes)" {
			live = append(live, string(e.Args["value"]))
		}
	}
	if want := "[1024 3072 2048 2048 2048 2048 2048 512]"; fmt.Sprint(live) != want {
		t.Errorf("live bytes are %v, want %v", live, want)
	}
	testtool.WantIn(t, o.svgText, "4 blocks", "Peak: 3.0 KiB", "a\n1.0 KiB at 0x1000", "in owner", "outside any range", "never freed", "did not record: 2", "size: 1")
}

func TestBadRequests(t *testing.T) {
	for want, opt := range map[string]profiler.WindowOption{
		"0 ranges": profiler.WithMaxRanges(0), "total, calls": profiler.WithSummary("size", ""),
		"not a directory": profiler.WithFiles(filepath.Join("window_test.go", "profile")),
	} {
		_, err := profiler.Start(opt)
		testtool.WantIn(t, fmt.Sprint(err), want)
	}
	w := testtool.Must(profiler.Start())
	p := testtool.Must(w.Stop())
	if testtool.Must(w.Stop()) != p {
		t.Error("a second Stop gave another profile")
	}
	for _, err := range []error{p.Write(io.Discard, "pprof"), p.Dump(filepath.Join(t.TempDir(), "p"), "pprof")} {
		testtool.WantIn(t, fmt.Sprint(err), `"pprof"`, "summary.txt, memory_flow.svg, chrome_timeline.json")
	}
}

func TestWindowSteersTheTools(t *testing.T) {
	res := testtool.Run(t, func() {
		_, pinned := guard("pinned").Start(background)
		_, loose := provider.Tracer("lib").Start(background, "loose")
		record(t, func() {
			tick("inside")
			profiler.Alloc(background, "a", 1, 77)
		})
		loose.End()
		pinned.End()
		if err := provider.Shutdown(background); err != nil {
			t.Error(err)
		}
	}, testtool.NVTX(), testtool.ITT(), testtool.Env("SOT_EVENT_LEVEL=1"))
	res.NVTX.WantOutline(t, "pinned ~loose ~window pinned/inside")
	window := res.NVTX.One(t, "window")
	if window.Domain != "rangebridge" || window.Fields["registered"] != "1" || window.End < res.NVTX.One(t, "inside").End {
		t.Errorf("the trigger is %+v", window)
	}
	control, inside := res.ITT.Calls("resume", "pause"), res.ITT.One(t, "inside")
	if len(control) != 2 || control[0].Call != "resume" || control[0].Start > inside.Start || control[1].Start < inside.End {
		t.Errorf("ITT got %+v", control)
	}
	for _, log := range []*testtool.Log{res.NVTX, res.ITT} {
		for _, name := range []string{"pinned", "loose"} {
			if log.One(t, "open: "+name).Fields["span_id"] != log.One(t, name).Fields["span_id"] {
				t.Errorf("the mark for %q has other ids", name)
			}
		}
		if log.One(t, "Tracked memory (bytes)").Fields["value"] != "77" || len(log.Named("Go heap (bytes)")) == 0 {
			t.Error("the memory counters did not reach the tool")
		}
	}
}

func TestEverythingRacesWithLiveRanges(t *testing.T) {
	testtool.Slow(t)
	res := testtool.Run(t, func() {
		stop := make(chan struct{})
		var all testtool.Group
		repeat := func(fn func(n int)) {
			all.Go(func() {
				for n := 0; ; n++ {
					select {
					case <-stop:
						return
					case <-time.After(100 * time.Microsecond):
						fn(n)
					}
				}
			})
		}
		for g := range 4 {
			repeat(func(n int) {
				_ = guard("outer").Do(background, func(ctx context.Context) error {
					ctx, span := provider.Tracer("t").Start(ctx, "ordinary")
					defer span.End()
					span.SetAttributes(attribute.Int("n", n))
					bridge.Mark(ctx, "mark")
					profiler.Alloc(ctx, "block", uintptr(g*64), 64)
					defer profiler.Free(uintptr(g * 64))
					defer profiler.TimeDevice(ctx, "launch", 0)()
					return guard("inner", bridge.WithLevel(2)).Do(ctx, func(context.Context) error { return nil })
				})
			})
		}
		repeat(func(n int) { sampler.SetLevel(n % 4); sampler.SetSpanLevel(n % 3) })
		repeat(func(int) { _ = bridge.NewTracerProvider().Shutdown(background) })
		for n := range 8 {
			record(t, func() {
				time.Sleep(10 * time.Millisecond)
				if n == 6 {
					_ = provider.Shutdown(background)
				}
			}, profiler.WithAttributes())
		}
		close(stop)
		all.Wait()
		_ = provider.Shutdown(background)
		if s := bridge.Status(); s.Pinned != 0 || s.Misuse != 0 {
			t.Errorf("afterwards: %+v", s)
		}
		testtool.WantNoGoroutines(t)
	}, testtool.NVTX(), testtool.ITT())
	res.NVTX.WantBalanced(t)
	res.ITT.WantBalanced(t)
	res.WantWarnings(t)
}
