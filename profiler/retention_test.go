package profiler_test

import (
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestTrackNamesCountAsText(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		g, long := guard("g"), strings.Repeat("x", 1000)
		w := testtool.Must(profiler.Start(profiler.WithLevel(1)))
		testtool.WantHeapWithin(t, 330<<20, func() {
			for i := range 400_000 {
				_, span := g.Start(profiler.WithTrack(background, fmt.Sprint(i, long)))
				span.End()
			}
		})
		var summary strings.Builder
		testtool.Want(t, "Write", testtool.Must(w.Stop()).Write(&summary, profiler.Summary), nil)
		testtool.WantIn(t, summary.String(), "MiB of text", " 400000 ")
	})
}

func TestExcerptsDoNotKeepTheirSourceAlive(t *testing.T) {
	const ranges = 20
	excerpt := testtool.Excerpt
	timeline := record(t, func() {
		testtool.WantHeapWithin(t, ranges/2<<20, func() {
			for i := range ranges {
				ctx := profiler.WithTrack(background, fmt.Sprintf("%-1000000d", i)[:2])
				_, span := guard(excerpt()).Start(ctx, trace.WithAttributes(attribute.String("first", excerpt())))
				span.SetAttributes(attribute.String("second", excerpt()))
				span.AddEvent(excerpt())
				span.End()
			}
		})
	}, profiler.WithAttributes()).text[profiler.ChromeTimeline]
	testtool.WantIn(t, timeline, `"first":"excerpt"`, `"second":"excerpt"`)
}
