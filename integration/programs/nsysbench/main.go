//go:build integration && cgo

// Nsysbench times ranges beside their floors, and is meant to run under nsys. It
// prints benchmark lines, with fixed counts so that the report stays small.
package main

/*
#include <stdlib.h>
void library_loop(int n);
void library_push(const char *name);
void library_pop(void);
*/
import "C"

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/bench"
	"github.com/rangebridge/rangebridge/sampler"
)

const rounds, ranges = 40, 5000

func main() {
	sampler.SetLevel(2)
	sampler.SetSpanLevel(1)
	ctx, tp := context.Background(), bridge.NewTracerProvider(sdktrace.WithBatcher(bench.Discard{}))
	guard := bridge.NewGuard("range", bridge.WithTracerProvider(tp))
	fine := bridge.NewGuard("range", bridge.WithLevel(2))
	parent, span := tp.Tracer("bench").Start(ctx, "parent")
	bare := bench.Spans(ctx, tp.Unwrap().Tracer("bench"))
	loop := func(n int) { C.library_loop(C.int(n)) }
	loop(1)

	cases := []bench.Case{
		{Name: "guard-under-nsys", Floor: func(n int) { bare(n); loop(n) }, Ours: bench.Ranges(ctx, guard)},
		{Name: "guard-vs-span-and-cgo-call", Floor: func(n int) {
			for range n {
				bare(1)
				loop(1)
			}
		}, Ours: bench.Ranges(ctx, guard)},
		{Name: "region-under-nsys", Floor: binding, Ours: bench.Regions(parent, guard)},
		{Name: "fine-range-vs-C-loop", Floor: loop, Ours: bench.Ranges(parent, fine)},
		{Name: "fine-range-vs-binding", Floor: binding, Ours: bench.Ranges(parent, fine)},
	}
	for range rounds {
		for _, c := range cases {
			for from, goroutines := range map[string]int{"one": 1, "many": runtime.GOMAXPROCS(0)} {
				measure(c.Name+"/from="+from+"/side=floor", goroutines, c.Floor)
				measure(c.Name+"/from="+from+"/side=ours", goroutines, c.Ours)
			}
		}
	}
	span.End()
	bridge.Exit(0)
}

// binding is NVTX as it is usually bound by hand.
func binding(n int) {
	for range n {
		name := C.CString("range")
		C.library_push(name)
		C.library_pop()
		C.free(unsafe.Pointer(name))
	}
}

func measure(name string, goroutines int, run func(n int)) {
	var all sync.WaitGroup
	began := time.Now()
	for range goroutines {
		all.Go(func() { run(ranges / goroutines) })
	}
	all.Wait()
	fmt.Printf("BenchmarkCost/case=%s %d %.1f ns/op\n", name, ranges, float64(time.Since(began))/ranges)
}
