//go:build go1.25

package flight_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// timeARegion checks that a kept region around wait is as long as Go says, and lies in its root.
func timeARegion(t *testing.T, r *rig, wait func()) {
	r.forget()
	var least time.Duration
	r.request("root", func(ctx context.Context) {
		defer region(ctx, "region").End()
		began := time.Now()
		wait()
		least = time.Since(began)
	})
	const slack = 200 * time.Microsecond
	root, s := r.one("root"), r.one("region")
	if s.EndTime.Sub(s.StartTime) < least-slack || s.StartTime.Before(root.StartTime.Add(-slack)) || s.EndTime.After(root.EndTime.Add(slack)) {
		t.Errorf("a region of %v is from %v to %v, and its root from %v to %v", least, s.StartTime, s.EndTime, root.StartTime, root.EndTime)
	}
}

func TestTimesAreTrueInsideAndOutsideABubble(t *testing.T) {
	testtool.Run(t, func() {
		testtool.SetLevel(t, 1)
		t.Setenv(flight.EnvVar, "all")
		start := func(t *testing.T) *rig {
			r := &rig{t: t, exported: keptExporter{tracetest.NewInMemoryExporter()}}
			r.TracerProvider = bridge.NewTracerProvider(setup{}.providerOptions(r.exported)...)
			r.tracer = r.Tracer("test")
			t.Cleanup(func() { testtool.Want(t, "Shutdown", r.Shutdown(background), nil) })
			return r
		}
		inBubble := func() { <-time.After(3 * time.Second) }
		var bubbles testtool.Group
		for range 3 {
			bubbles.Go(func() { synctest.Test(t, func(t *testing.T) { timeARegion(t, start(t), inBubble) }) })
		}
		bubbles.Wait()

		outside, ticks := start(t), make(chan struct{})
		go func() {
			<-ticks
			flight.Tick() // to which the request must not look 26 years old
			close(ticks)
		}()
		synctest.Test(t, func(t *testing.T) {
			timeARegion(t, outside, func() {
				inBubble()
				ticks <- struct{}{}
				<-ticks
			})
		})
		timeARegion(t, outside, func() {
			for began := time.Now(); time.Since(began) < 20*time.Millisecond; {
				runtime.Gosched()
			}
		})
	}).WantWarnings(t)
}
