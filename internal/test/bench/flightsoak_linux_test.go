package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// TestFlightSoak serves a million requests. It measures each round with 10,000 of them in flight.
func TestFlightSoak(t *testing.T) {
	if os.Getenv("SOAK") == "" {
		t.Skip("run by make soak")
	}
	const rounds, inFlight, each = 10, 10_000, 10
	res := testtool.Run(t, func() {
		receiver := &otlptest.Receiver{CountOnly: true}
		stop := receiver.Start(t)
		tp := testtool.Must(otlp.Setup(ctx, otlp.WithEndpoint(receiver.Address)))
		tracer, fine := tp.Tracer("soak"), bridge.NewGuard("fine", bridge.WithLevel(0))
		serve := func(wait func()) {
			request, root := tracer.Start(ctx, "request", trace.WithAttributes(attribute.String("route", "/soak")))
			defer root.End()
			defer fine.Region(request).End()
			child, span := tracer.Start(request, "child")
			defer span.End()
			Regions(child, fine)(20)
			wait()
		}
		var first int64
		for round := range rounds {
			var arrived, all testtool.Group
			arrived.Add(inFlight)
			measured, release := context.WithCancel(ctx)
			for range inFlight {
				all.Go(func() {
					for range each - 1 {
						serve(func() { time.Sleep(50 * time.Millisecond) })
					}
					serve(func() { arrived.Done(); <-measured.Done() })
				})
			}
			arrived.Wait()
			heap, status := testtool.Heap(), bridge.Status()
			fmt.Printf("%7d requests: heap %d kB, of which the recorder counts %d kB; resident %d kB\n",
				(round+1)*inFlight*each, heap>>10, status.HeldBytes>>10, procStatus(t, "VmRSS"))
			release()
			all.Wait()
			if round == 1 {
				first = heap
			}
			// What remains between rounds is the program's, such as its goroutines.
			held := heap - testtool.Heap()
			if round > 1 && heap > first+first/4 || held > 64<<20 || status.AbandonedRequests > 0 || status.DroppedRanges > 0 {
				t.Errorf("memory grew, or something was dropped: %+v", status)
			}
		}
		if err := tp.Shutdown(ctx); err != nil || bridge.Status().HeldBytes != 0 || bridge.Status().KeptRequests == 0 {
			t.Errorf("%v, %+v", err, bridge.Status())
		}
		stop()
		testtool.WantNoGoroutines(t)
		fmt.Printf("%d spans exported; %+v\n", receiver.Seen().Count, bridge.Status())
	}, testtool.Env("SOT_KEEP=p99,error", "OTEL_TRACES_SAMPLER=always_off"))
	t.Log(res.Output)
}
