package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// eventful is two requests, each with a range named "layer". The first has marks and errors.
func eventful(t *testing.T, more ...string) string {
	guard, fine := ids{Trace: 0xa, Span: 0xa2, Parent: 0xa1}, ids{Trace: 0xa, Span: 0xa2, Borrowed: true}
	other := ids{Trace: 0xb, Span: 0xb1}
	return nsighttest.Write(t, append([]string{
		goThread.StartEnd("request", 1000, 9000, requestA), helper.Mark("cache miss", 1500, requestA),
		goThread.Push("guard", 2000, 6000, guard), goThread.Push("layer", 3000, 5000, fine), goThread.Mark("exception", 4000, fine),
		goThread.Mark("native\x1b", 5500), helper.StartEnd("beside", 5000, 7000, ids{Trace: 0xa, Span: 0xa3, Parent: 0xa1}),
		helper.Mark("exception", 6500, ids{Trace: 0xa, Span: 0xa3, Parent: 0xa1}),
		helper.Mark("of a span from before", 500, ids{Trace: 0xa, Span: 0xa0}), goThread.Mark("flush", 5600, ids{}),
		goThread.Push("step", 10_000, 15_000, other), goThread.Mark("renamed: GET /b", 10_001, other), goThread.Push("layer", 11_000, 14_000),
	}, more...)...)
}

func TestFindShowsMarksErrorsAndSelfTime(t *testing.T) {
	report := eventful(t)
	got, _ := invoke(t, 0, "find", report, "a")
	testtool.Want(t, "tree", got, `Trace 0000000000000000000000000000000a  (sampled)

  Start (ms)  Length (ms)    Self (ms)   Thread   GPU (ms)  Range
       0.500                                                ◆ of a span from before
       1.000        8.000        3.000       11          -  request  [00000000000000a1]
       1.500                                                  ◆ cache miss
       2.000        4.000        2.000       11          -    guard  [00000000000000a2]
       3.000        2.000        2.000       11          -      layer  (error)
       4.000                                                      ◆ exception
       5.500                                                    ◆ native\x1b
       5.000        2.000        2.000       12          -    beside  [00000000000000a3]  (error)
       6.500                                                    ◆ exception
`)
	if top := found(t, report, "a")[0]; top.Self != 3e6 || top.Error || top.Errors != 2 || !top.Children[1].Error || top.Marks[0].Name != "cache miss" {
		t.Errorf("got %+v", top)
	}
	got, _ = invoke(t, 0, "find", report)
	testtool.WantIn(t, got, "request  (2 errors)  (sampled)\n", "GET /b  (sampled)\n")
}

func TestFindShowsTheProcessWhenThereAreSeveral(t *testing.T) {
	report := eventful(t, worker.Push(requestA.Traceparent(), 7000, 8000), worker.Push("forward", 7100, 7900))
	got, _ := invoke(t, 0, "find", report, "a")
	testtool.WantIn(t, got, "Process   Thread", "1       11          -  request", "2       21          -    forward")
	got, _ = invoke(t, 0, "find", report, "--name", "forward")
	testtool.WantIn(t, got, "Process  Trace", fmt.Sprintf(" 2  %032x  forward", 0xa))
}

func TestFindByName(t *testing.T) {
	report := eventful(t)
	for want, args := range map[string][]string{
		"layer 11000-14000, layer 3000-5000": {"--name", "layer"},
		"layer 11000-14000":                  {"--name", "layer", "-n", "1"},
		"layer 3000-5000":                    {"--name", "layer", "a"},
		"GET /b 10000-15000":                 {"--name", "GET /b"},
	} {
		testtool.Want(t, fmt.Sprint(args), outline(found(t, append([]string{report}, args...)...)), want)
	}
	testtool.Want(t, "by its first name", outline(found(t, report, "--name", "step")), "GET /b 10000-15000")

	native := found(t, report, "--name", "layer")[0]
	text, _ := invoke(t, 0, "find", report, "--name", "layer")
	testtool.WantIn(t, text, "slowest 2 of 2 ranges named layer", fmt.Sprintf("%032x  layer  [%s]", 0xb, native.SpanID))
	testtool.Want(t, "the tree of its id", outline(found(t, report, native.SpanID)), "GET /b 10000-15000 (layer 11000-14000)")

	_, stderr := invoke(t, 1, "find", report, "--name", "Lay")
	testtool.WantIn(t, stderr, `no range is named "Lay"; similar names are ["layer"]`)
	_, stderr = invoke(t, 1, "find", report, "--name", "%' OR 1 --")
	testtool.WantIn(t, stderr, "no range is named", "with no --name")
}

func TestAnIDIsTakenWithWhatItWasCopiedWith(t *testing.T) {
	report := served(t)
	for _, text := range []string{
		"traceparent: 00-" + traceA + "-00000000000000a1-01", "[00000000000000a2]", "X-B3-TraceId: " + traceA[16:],
		"https://grafana/explore?left=%7B%22queries%22:%5B%7B%22query%22:%22" + traceA + "%22%7D%5D%7D",
	} {
		testtool.Want(t, text, found(t, report, text)[0].TraceID, traceA)
		spans, _ := importedSpans(t, report, "--trace", text)
		testtool.Want(t, text, spans[0].TraceID, traceA)
	}
	_, stderr := invoke(t, 2, "find", report, traceA+" "+traceB)
	testtool.WantIn(t, stderr, "holds 2 ids")
}

func TestGoStyleFlags(t *testing.T) {
	report := eventful(t, helper.Push("-json", 20_000, 20_001))
	for goStyle, usual := range map[string]string{
		"find -json -limit 1":        "find --json --limit 1",
		"find -name=layer -n 1":      "find --name layer -n1",
		"find -name -json":           "find --name=-json",
		"find -help":                 "find --help",
		"import -output - -trace a1": "import -o - --trace a1",
	} {
		got, _ := invoke(t, 0, append(strings.Fields(goStyle), report)...)
		want, _ := invoke(t, 0, append(strings.Fields(usual), report)...)
		testtool.Want(t, goStyle, got, want)
	}
	_, stderr := invoke(t, 1, "find", "--", "-json")
	testtool.WantIn(t, stderr, `"-json": no such file`)
}

func TestJSONGrowsInProportionToDepth(t *testing.T) {
	testtool.Slow(t)
	const depth = 4000
	report := nsighttest.Write(t, nsighttest.Repeat(depth, "NVTX_EVENTS (start, end, eventType, globalTid, text, jsonText)",
		`i, 100000 - i, 59, 1, 'deep', printf('{"trace_id":"a","span_id":"%x","parent_span_id":"%x","rangebridge":1}', i + 100, i + 99)`))
	if out, _ := invoke(t, 0, "find", "--json", report, "a"); len(out) > depth*300 {
		t.Fatalf("%d ranges take %d bytes", depth, len(out))
	}
	levels := 0
	for ranges := found(t, report, "a"); len(ranges) == 1; ranges = ranges[0].Children {
		levels++
	}
	testtool.Want(t, "levels", levels, depth)
}
