//go:build integration && cgo

// Live does what a running server does to a report, in the way that its argument names.
// The test links it with testdata/live.c.
package main

// #include <stdint.h>
// #include <stdlib.h>
// void live_push(const char *name);
// void live_pop(void);
// uint64_t live_start_async(void);
// void live_end_async(uint64_t id);
// void live_help(char *traceparent);
import "C"

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/profiler"
)

var (
	background = context.Background()
	guard      = bridge.NewGuard("guard")
)

func main() {
	otel.SetTracerProvider(bridge.NewTracerProvider())
	map[string]func(){
		"window": window, "forever": forever, "terminated": terminated, "async": async, "workers": workers, "worker": worker,
	}[os.Args[1]]()
	bridge.Exit(0)
}

func push(name string) { C.live_push(C.CString(name)) }

func work(name string) {
	push(name)
	C.live_pop()
}

// beginRequest leaves a request open for good, inside a guard and a native range. Marks
// before and after give bounds for the true starts.
func beginRequest() {
	begun := make(chan struct{})
	go func() {
		bridge.Mark(background, "before")
		ctx, _ := otel.Tracer("example.com/live").Start(background, "request")
		guard.Start(ctx)
		push("native")
		work("done")
		bridge.Mark(background, "after")
		close(begun)
		time.Sleep(time.Hour)
	}()
	<-begun
}

// keepMarking gives nsys what it needs to write out earlier events.
func keepMarking(times int) {
	for range times {
		time.Sleep(100 * time.Millisecond)
		bridge.Mark(background, "alive")
	}
}

func window() {
	w, err := profiler.Start()
	if err != nil {
		log.Fatal(err)
	}
	beginRequest()
	keepMarking(3)
	if _, err := w.Stop(); err != nil {
		log.Fatal(err)
	}
}

func forever() {
	beginRequest()
	keepMarking(36_000)
}

func terminated() {
	beginRequest()
	keepMarking(10)
	_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	time.Sleep(time.Hour)
}

func async() {
	ctx, span := guard.Start(background)
	id := C.live_start_async()
	work("one")
	bridge.Mark(ctx, "halfway")
	work("two")
	span.RecordError(errors.New("failed"))
	span.End()
	C.live_end_async(id)
}

// workers serves one request that passes its traceparent on, and one that does not.
func workers() {
	for _, joins := range []bool{true, false} {
		ctx, span := guard.Start(background)
		name := ""
		if joins {
			headers := propagation.MapCarrier{}
			propagation.TraceContext{}.Inject(ctx, headers)
			name = "traceparent=" + headers["traceparent"]
			fmt.Println("joined", span.SpanContext().TraceID(), span.SpanContext().SpanID())
			C.live_help(C.CString(name))
		} else {
			C.live_help(nil)
		}
		if err := exec.CommandContext(ctx, os.Args[0], "worker", name).Run(); err != nil {
			log.Fatal(err)
		}
		span.End()
	}
}

// worker uses only C's NVTX, as a program in another language would.
func worker() {
	if os.Args[2] != "" {
		push(os.Args[2])
	}
	work("forward")
	if os.Args[2] != "" {
		C.live_pop()
	}
	C.exit(0)
}
