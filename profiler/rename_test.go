package profiler_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestASpanCountsUnderItsLastName(t *testing.T) {
	tracer := provider.Tracer("http")
	w := testtool.Must(profiler.Start(profiler.WithLevel(2)))
	for _, route := range []string{"GET /a", "GET /b", "GET /a"} {
		ctx, span := tracer.Start(background, "GET")
		_, fine := guard("step", bridge.WithLevel(2)).Start(ctx)
		fine.SetName("decode")
		fine.End()
		span.SetName("GET /")
		span.SetName(route)
		span.End()
		span.SetName("too late")
	}
	_, same := guard("layer").StartNamed(background, func() string { return "layer 1" })
	same.SetName("layer 1")
	same.End()
	_, open := tracer.Start(background, "POST")
	defer open.End()
	open.SetName("POST /c")
	p := testtool.Must(w.Stop())

	want := map[string]int{"GET /a": 2, "GET /b": 1, "decode": 3, "layer": 1, "POST /c": 1}
	rows := map[string]int{}
	for _, row := range p.Rows() {
		rows[row.Name] = row.Calls
	}
	testtool.Want(t, "the summary", rows, want)

	var file bytes.Buffer
	testtool.Want(t, "writing", p.Write(&file, profiler.ChromeTimeline), nil)
	read, compared := testtool.Must(timeline.Read(&file)), map[string]int{}
	for _, r := range read.Ranges {
		compared[r.Guard]++
	}
	testtool.Want(t, "the names that diff compares", compared, want)
	request, fine := read.Ranges[0], read.Ranges[1]
	testtool.Want(t, "the first slices", []any{request.Name, request.Domain, fine.Name, fine.IDs.Span}, []any{"GET /a", "http", "decode", request.IDs.Span})
}

func TestSpansMayBeRenamedWhileTheWindowCloses(t *testing.T) {
	w := testtool.Must(profiler.Start())
	_, span := provider.Tracer("http").Start(background, "GET")
	defer span.End()
	span.SetName("GET /")
	var renaming testtool.Group
	defer renaming.Wait()
	renaming.Go(func() {
		for i := range 2000 {
			span.SetName(fmt.Sprint("GET /", i))
		}
	})
	testtool.WantIn(t, testtool.Must(w.Stop()).Rows()[0].Name, "GET /")
}
