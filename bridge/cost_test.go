package bridge_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func spanOf(tracer trace.Tracer) func() {
	return func() {
		_, span := tracer.Start(background, "span")
		span.End()
	}
}

func rangeOf(g *bridge.Guard) func() {
	return func() {
		_, span := g.Start(background)
		span.End()
	}
}

func TestAllocations(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		extra := 0.0
		if bridge.Status().NVTX {
			extra = 1
		}
		count := func(fn func()) float64 { return testing.AllocsPerRun(200, fn) }
		for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
			tp := bridge.NewTracerProvider(sdktrace.WithSampler(sampler))
			g := bridge.NewGuard("g", bridge.WithTracerProvider(tp))
			call := bridge.WrapCall(g, func(_ context.Context, n int) (int, error) { return n, nil })
			bare := count(spanOf(tp.Unwrap().Tracer("t")))

			testtool.Want(t, "guard off", count(rangeOf(bridge.NewGuard("g", bridge.WithLevel(9)))), 0)
			testtool.Want(t, "guard on", count(rangeOf(g)), bare+extra)
			testtool.Want(t, "Do", count(func() { _ = g.Do(background, nothing) }), bare+extra)
			testtool.Want(t, "WrapCall", count(func() { _, _ = call(background, 1000) }), bare+extra)
			testtool.Want(t, "provider", count(spanOf(tp.Tracer("t"))), bare+extra)
		}
	})
}

func TestTwoCgoCallsARangeForEachTool(t *testing.T) {
	underNVTX(t, func() {
		const ranges = 1000
		one := rangeOf(bridge.NewGuard("g", bridge.WithTracerProvider(bridge.NewTracerProvider())))
		runtime.LockOSThread() // each thread's first range makes a few more
		defer runtime.UnlockOSThread()
		one()
		before := runtime.NumCgoCall()
		for range ranges {
			one()
		}
		testtool.Want(t, "calls", (runtime.NumCgoCall()-before)/10, 2*2*ranges/10)
	}, testtool.ITT())
}

func TestTablesStayUnderTheirCaps(t *testing.T) {
	testtool.Slow(t)
	const distinct, scopes = 1_000_000, 5000
	res := testtool.Run(t, func() {
		tp := bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample()))
		g := bridge.NewGuard("g", bridge.WithTracerProvider(bridge.Mirror(nil)))
		testtool.WantHeapWithin(t, 32<<20, func() {
			for i := range scopes {
				spanOf(tp.Tracer(fmt.Sprint("scope ", i)))()
			}
			for i := range distinct {
				// The names that are kept are as long as names can be.
				_, span := g.StartNamed(background, func() string { return fmt.Sprint(i, strings.Repeat("x", 2000*max(0, min(1, engine.MaxNames-i)))) })
				span.End()
			}
		})
		if n := bridge.Status().UnregisteredNames; n < distinct-engine.MaxNames {
			t.Errorf("%d names are counted as unregistered", n)
		}
		runtime.KeepAlive(tp)
	}, testtool.NVTX("NO_EVENTS"), testtool.ITT("NO_EVENTS"), testtool.Env("SOT_EVENT_LEVEL=1"))
	res.WantWarnings(t, "domains", "distinct range names")
	for _, log := range []*testtool.Log{res.NVTX, res.ITT} {
		const own = 8 // the library's own names and formats
		if strings, domains := len(log.Calls("string")), len(log.Calls("domain")); strings < engine.MaxNames-own || strings > engine.MaxNames+own || domains > engine.MaxDomains+1 {
			t.Errorf("%d names and %d domains were registered", strings, domains)
		}
	}
}
