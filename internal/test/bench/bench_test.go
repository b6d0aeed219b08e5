package bench

import (
	"context"
	"runtime"
	runtimetrace "runtime/trace"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

var ctx = context.Background()

func regions(n int) {
	for range n {
		runtimetrace.StartRegion(ctx, "range").End()
	}
}

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

//go:noinline
func calls(fn func(context.Context, int) (int, error)) func(int) {
	return func(n int) {
		for i := range n {
			_, _ = fn(ctx, i)
		}
	}
}

// spread shares n among the goroutines, and returns how long they took.
func spread(goroutines, n int, run func(int)) time.Duration {
	var all testtool.Group
	began := time.Now()
	for g := range goroutines {
		all.Go(func() { run((n + g) / goroutines) })
	}
	all.Wait()
	return time.Since(began)
}

// pair runs a case's two sides one after the other, from one goroutine and from many.
func pair(b *testing.B, name string, floor, ours func(b *testing.B, goroutines int)) {
	for i, from := range []string{"one", "many"} {
		goroutines := 1 + i*(8*runtime.GOMAXPROCS(0)-1)
		b.Run("case="+name+"/from="+from+"/side=floor", func(b *testing.B) { floor(b, goroutines) })
		b.Run("case="+name+"/from="+from+"/side=ours", func(b *testing.B) { ours(b, goroutines) })
	}
}

func timed(run func(int)) func(*testing.B, int) {
	return func(b *testing.B, goroutines int) {
		b.ReportAllocs()
		spread(goroutines, b.N, run)
	}
}

func BenchmarkCost(b *testing.B) {
	sampler.SetLevel(1)
	off := bridge.NewGuard("range", bridge.WithLevel(2))
	cases := []Case{
		{"wrap-off", calls(double), calls(bridge.WrapCall(off, double))},
		{"guard-off", regions, Ranges(ctx, off)},
		{"region-off", regions, Regions(ctx, off)},
		{"region-nobody-listening", regions, Regions(ctx, bridge.NewGuard("range"))},
	}
	for i, sampling := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		tp := bridge.NewTracerProvider(sdktrace.WithSampler(sampling), sdktrace.WithBatcher(Discard{}))
		defer tp.Shutdown(ctx)
		g, bare, kind := bridge.NewGuard("range", bridge.WithTracerProvider(tp)), Spans(ctx, tp.Unwrap().Tracer("bench")), []string{"sampled", "unsampled"}[i]
		do := calls(func(ctx context.Context, n int) (result int, err error) {
			err = g.Do(ctx, func(ctx context.Context) (err error) { result, err = double(ctx, n); return err })
			return result, err
		})
		cases = append(cases,
			Case{"provider-" + kind, bare, Spans(ctx, tp.Tracer("bench"))},
			Case{"guard-on-" + kind, bare, Ranges(ctx, g)},
			Case{"wrapcall-" + kind, do, calls(bridge.WrapCall(g, double))})
	}
	for _, c := range cases {
		pair(b, c.Name, timed(c.Floor), timed(c.Ours))
	}
}

// BenchmarkWaiting is what a pin costs a range that waits: a round trip over
// channels, with the thread locked as a pin locks it.
func BenchmarkWaiting(b *testing.B) {
	for i, side := range []string{"floor", "ours"} {
		b.Run("case=pinned-channel-round-trip/from=one/side="+side, func(b *testing.B) {
			there, back := make(chan int), make(chan int)
			defer close(there)
			go func() {
				for n := range there {
					back <- n
				}
			}()
			if i == 1 {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
			}
			for b.Loop() {
				there <- 1
				<-back
			}
		})
	}
}
