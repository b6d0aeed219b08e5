package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func procStatus(t *testing.T, key string) int {
	text, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	n, _ := strconv.Atoi(string(regexp.MustCompile(key + `:\s*(\d+)`).FindSubmatch(text)[1]))
	return n
}

func TestSoak(t *testing.T) {
	if os.Getenv("SOAK") == "" {
		t.Skip("run by make soak")
	}
	const rounds, each, goroutines = 10, 1_000_000, 32
	res := testtool.Run(t, func() {
		receiver := &otlptest.Receiver{CountOnly: true}
		stop := receiver.Start(t)
		tp, err := otlp.Setup(ctx, otlp.WithEndpoint(receiver.Address))
		if err != nil {
			t.Fatal(err)
		}
		pinned, loose := Ranges(ctx, bridge.NewGuard("pinned")), Spans(ctx, tp.Tracer("soak"))
		var firstHeap int64
		var firstResident int
		for round := range rounds {
			window, _ := profiler.Start(profiler.WithMaxRanges(10_000))
			spread(goroutines, each/10, loose)
			_, _ = window.Stop()
			spread(goroutines, each/10*9, pinned)
			if err := tp.ForceFlush(ctx); err != nil {
				t.Error(err)
			}
			heap, resident, threads := testtool.Heap(), procStatus(t, "VmRSS"), procStatus(t, "Threads")
			fmt.Printf("%2d million: heap %5d kB, resident %6d kB, %d threads\n", round+1, heap>>10, resident, threads)
			if round == 1 {
				firstHeap, firstResident = heap, resident
			}
			if round > 1 && (heap > firstHeap+4<<20 || resident > 2*firstResident || threads > goroutines+32) {
				t.Error("memory or threads grew")
			}
		}
		if err := tp.Shutdown(ctx); err != nil || bridge.Status().Pinned != 0 {
			t.Errorf("%v, %+v", err, bridge.Status())
		}
		stop()
		testtool.WantNoGoroutines(t)
		fmt.Printf("%d spans exported; %+v\n", receiver.Seen().Count, bridge.Status())
	}, testtool.NVTX("NO_EVENTS"), testtool.ITT("NO_EVENTS"),
		testtool.Env("SOT_EVENT_LEVEL=1", "OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.05"))
	t.Log(res.Output)
}
