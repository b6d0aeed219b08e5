package main

import (
	"context"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
)

// storm fails one route 1,000 times a second. Once that has used up the rate, a second route
// stalls ten times and a third fails ten times, among healthy requests.
func storm() {
	warmUp()
	ctx, calm := context.WithCancel(context.Background())
	var storming, stalls sync.WaitGroup
	storming.Go(func() {
		for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Millisecond) {
			time.Sleep(time.Until(due))
			serve("/broken", "storm", fail)
		}
	})
	await(func() bool { return bridge.Status().SkippedRequests > 1000 })
	for range 10 {
		stalls.Go(func() { serve("/search", "stall", stall) })
		warmUp()
		serve("/pay", "error", fail)
	}
	stalls.Wait()
	calm()
	storming.Wait()
}

// mix serves 10,000 requests whose lengths are given, not measured. They take 9 ms, but 0.5% take
// 190 ms, and 0.4% fail.
func mix() {
	for i := 1; i <= 10_000; i++ {
		length, end := 9*time.Millisecond, time.Now()
		if i%200 == 199 {
			length = 190 * time.Millisecond
		}
		_, root := tracer.Start(context.Background(), "/search", trace.WithTimestamp(end.Add(-length)))
		failed := i%250 == 0
		if failed {
			root.SetStatus(codes.Error, "no such row")
		}
		if root.SpanContext().IsSampled() {
			announce("sampled", root)
		} else if failed {
			announce("error", root)
		}
		root.End(trace.WithTimestamp(end))
	}
}

// parts sends each kind of thing that a tail sampler could lose. It needs a sampler that follows
// the caller, and samples nothing by itself. Halfway, it waits for the file that its second argument names.
func parts() {
	warmUp()
	var slow sync.WaitGroup
	slow.Go(func() { serve("/search", "slow", stall) })
	slow.Go(func() { serveUnder(sampledCaller(1), "/search", "sampled-slow", stall) })
	slow.Wait()
	// No rule keeps the first request of a name.
	serveUnder(sampledCaller(2), "/about", "sampled-healthy", work)

	var answered context.Context
	serve("/order", "late", func(ctx context.Context) error { answered = context.WithoutCancel(ctx); return nil })
	job, span := tracer.Start(answered, "job")
	flight.Keep(job)
	span.End()

	// The tail sampler has only this sampled part to go by when it decides, and the hang comes after.
	serveUnder(sampledCaller(3), "/login", "decided", work)
	serveUnder(sampledCaller(4), "/pay", "first-error", fail)
	await(func() bool { _, err := os.Stat(os.Args[2]); return err == nil })
	go serveUnder(sampledCaller(3), "/search", "", func(context.Context) error { select {} })
	awaitSnapshot()
	serveUnder(sampledCaller(5), "/pay", "last-error", fail)
}

// sampledCaller returns the context of a call from a service that sampled it.
func sampledCaller(id byte) context.Context {
	return trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{15: id}, SpanID: trace.SpanID{7: id}, TraceFlags: trace.FlagsSampled,
	}))
}
