package main

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestFindReadsATimeline(t *testing.T) {
	got, stderr := invoke(t, 0, "find", profileSample("current.chrome_timeline.json"), "0000000000000005")
	testtool.WantIn(t, stderr, "A note.")
	testtool.WantIn(t, got,
		"       0.000       10.000        5.000        -          -  step 0  [0000000000000001]  (GC paused 0.250 ms)\n",
		"5.000      launch  [0000000000000006]\n", "5.000        · 1 × launch\n", "(the span asked for)", "(unclosed when recorded)")

	got, _ = invoke(t, 0, "find", "--name", "op a", profileSample("v1.chrome_timeline.json"))
	testtool.WantIn(t, got, "The slowest 2 of 2 ranges named op a")
}

func TestFindFollowsARequestThroughAWindow(t *testing.T) {
	base, provider := filepath.Join(t.TempDir(), "run"), bridge.NewTracerProvider()
	defer provider.Shutdown(context.Background())
	tracer := provider.Tracer("test")
	window := testtool.Must(profiler.Start(profiler.WithLevel(1), profiler.WithFiles(base)))
	ctx, request := tracer.Start(t.Context(), "request")
	request.SetName("GET /a")
	request.AddEvent("cache miss")
	bridge.NewGuard("fine").Region(ctx).End()
	_, child := tracer.Start(ctx, "query")
	child.RecordError(errors.New("failed"))
	child.End()
	_, batch := tracer.Start(t.Context(), "batch", trace.WithLinks(trace.LinkFromContext(ctx)))
	batch.End()
	request.End()
	testtool.Must(window.Stop())

	got, _ := invoke(t, 0, "find", base+".chrome_timeline.json", request.SpanContext().TraceID().String())
	var titles []string
	for _, m := range regexp.MustCompile(`(?m)^[ \d.-]{58}  ( *\S+( \S+)?)`).FindAllStringSubmatch(got, -1) {
		titles = append(titles, m[1])
	}
	testtool.Want(t, "the tree in\n"+got, strings.Join(titles, "|"), "GET /a|  ◆ cache|  fine|  query|    ◆ exception|  → batch")
	testtool.WantIn(t, got, "(error)")
}
