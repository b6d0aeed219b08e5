//go:build integration && cgo

// Crash dies in a C library, in the middle of several requests. It prints each one's trace.
// With the argument "shutdown", it shuts its provider down first. With "full", it ends a span on a thread whose ring is full.
// With "late", the last request begins after the SDK's own provider has been shut down.
package main

// #include <stdlib.h>
// void library_push(const char *name);
import "C"

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/flight"
)

var (
	request = bridge.NewGuard("request", bridge.WithoutPin())
	health  = bridge.NewGuard("health")
	layer   = bridge.NewGuard("layer of alice")
)

// dropHealth has the last word on the spans named health.
type dropHealth struct{ sdktrace.Sampler }

func (s dropHealth) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if p.Name == "health" {
		return sdktrace.SamplingResult{Decision: sdktrace.Drop}
	}
	return s.Sampler.ShouldSample(p)
}

// scrubName takes the user out of a span's name.
type scrubName struct{ sdktrace.SpanProcessor }

func (scrubName) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	s.SetName(strings.TrimSuffix(s.Name(), " of alice"))
}

func main() {
	ctx, base := context.Background(), sdktrace.NeverSample()
	if os.Getenv("OTEL_TRACES_SAMPLER") == "" {
		base = sdktrace.AlwaysSample()
	}
	tp, err := otlp.Setup(ctx, otlp.WithProviderOptions(
		sdktrace.WithSampler(dropHealth{flight.Sampler(base)}), sdktrace.WithSpanProcessor(scrubName{tracetest.NewSpanRecorder()})))
	check(err)

	// Its span is ended and exported, but its range stays open.
	_, misended := hang(layer, "misended")
	if slices.Contains(os.Args, "full") {
		withFullRing(misended.End)
	} else {
		misended.End()
	}
	check(tp.ForceFlush(ctx))

	hang(health, "dropped")
	hung, _ := hang(layer, "hung")
	flight.Keep(hung) // so a shutdown ends it by force

	if sdk, ok := tp.Unwrap().(*sdktrace.TracerProvider); ok && slices.Contains(os.Args, "late") {
		check(sdk.Shutdown(ctx))
	}
	ctx, _ = request.Start(ctx)
	fmt.Println("crashed", trace.SpanContextFromContext(ctx).TraceID())
	ctx, _ = layer.Start(ctx)
	C.library_push(C.CString("kernel"))
	if slices.Contains(os.Args, "shutdown") {
		_ = tp.Shutdown(ctx) // it complains of the ranges that hang
	}
	C.abort()
}

// hang leaves a guard open on another goroutine.
func hang(g *bridge.Guard, what string) (ctx context.Context, span trace.Span) {
	started := make(chan struct{})
	go func() {
		ctx, span = g.Start(context.Background())
		close(started)
		select {}
	}()
	<-started
	fmt.Println(what, span.SpanContext().TraceID())
	return ctx, span
}

// withFullRing stops run, and ends a span on a thread that has filled its ring meanwhile.
func withFullRing(end func(...trace.SpanEndOption)) {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		check(syscall.Kill(os.Getppid(), syscall.SIGSTOP))
		for range 10_000 {
			bridge.Mark(context.Background(), "fill")
		}
		end()
		check(syscall.Kill(os.Getppid(), syscall.SIGCONT))
		close(done)
		select {}
	}()
	<-done
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
