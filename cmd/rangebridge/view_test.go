package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spanstest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testtool.Want(t, "error", os.WriteFile(path, []byte(text), 0o700), nil)
	return path
}

// orders returns 30 requests through two services, whose reads take that many milliseconds.
func orders(read float64) (all []spanstest.Span) {
	for trace := 1; trace <= 30; trace++ {
		at := float64(100 * trace)
		all = append(all,
			spanstest.Span{Trace: trace, ID: 1, Name: "GET", Start: at, End: at + read + 2, Attributes: spanstest.With(nil, "rangebridge.kept", "all")},
			spanstest.Span{Trace: trace, ID: 2, Parent: 1, Service: "store", Name: "GET", Start: at + 1, End: at + read + 1, Event: "flush", Error: "late"},
			spanstest.Span{Trace: trace, ID: 3, Parent: 2, Service: "store", Name: "lock", Start: at + 2, End: at + 3, Attributes: spanstest.With(nil, "rangebridge.inferred", true)})
	}
	return all
}

func TestEveryCommandReadsSpans(t *testing.T) {
	for _, format := range []func(...spanstest.Span) string{spanstest.OTLP, spanstest.Jaeger} {
		before, after := saved(t, "old", format(orders(5)...)), saved(t, "new", format(orders(20)...))
		got, _ := invoke(t, 0, "find", before, "000000000000000000000000000001e")
		testtool.WantIn(t, got, "2.000        -          -  shop: GET  [0000000000000001]  (kept)\n", "  store: GET  [0000000000000002]  (error)\n",
			"◆ flush\n", "◆ inferred, for 1ms: lock\n")
		got, _ = invoke(t, 0, "summary", before)
		testtool.WantIn(t, strings.Join(strings.Fields(got), " "), "shop: GET 30 210.000 60.000", "store: GET 30 150.000 150.000")
		_, stderr := invoke(t, 1, "diff", "--fail-over", "10%", before, after)
		testtool.WantIn(t, stderr, "store: GET")
	}
}

func TestFindAndSummaryJoinSeveralFilesOfSpans(t *testing.T) {
	all := orders(5)
	files := []string{saved(t, "shop", spanstest.OTLP(all[0], all[3])), saved(t, "quiet", ""), saved(t, "store", spanstest.Jaeger(all[1], all[4]))}
	got, _ := invoke(t, 0, append([]string{"find"}, files...)...)
	testtool.WantIn(t, got, "2 of 2 root ranges")
	got, _ = invoke(t, 0, "find", files[0], files[2], "00000000000000000000000000000002")
	testtool.WantIn(t, got, "  shop: GET  [", "    store: GET  [")
	got, _ = invoke(t, 0, append([]string{"summary"}, files...)...)
	testtool.WantIn(t, strings.Join(strings.Fields(got), " "), "shop: GET 2 14.000 4.000")

	_, stderr := invoke(t, 2, "find", files[0], "missing.jsonl")
	testtool.WantIn(t, stderr, "nor is it a file")
	_, stderr = invoke(t, 1, "summary", files[0], profileSample("v1.chrome_timeline.json"))
	testtool.WantIn(t, stderr, "give it alone")
}

func TestSummaryAndDiffSayThatKeptRequestsAreNoFairSample(t *testing.T) {
	all := orders(5)
	all[0].Attributes = spanstest.With(nil, "rangebridge.kept", "p99", "rangebridge.unsampled", true, "rangebridge.skipped_requests", 9)
	all[3].Attributes = spanstest.With(nil, "rangebridge.kept", "p99")
	all[6].Attributes = spanstest.With(all[6].Attributes, "rangebridge.unsampled", true)
	path := saved(t, "kept", spanstest.OTLP(all...))
	for _, args := range [][]string{{"summary", path}, {"diff", path, path}} {
		got, _ := invoke(t, 0, args...)
		testtool.WantIn(t, got, "worse than the program's own: 1.", "may be missing here: 9.")
	}
}

func TestFindGivesManyPausesOneLine(t *testing.T) {
	all := []spanstest.Span{{Trace: 1, ID: 1, Name: "hung", End: 900}, {Trace: 1, ID: 2, Parent: 1, Name: "call", End: 900}}
	for n := 1; n <= 4; n++ {
		all = append(all, spanstest.Span{Trace: 1, ID: 10 + n, Parent: 1, Name: "GC pause", Start: float64(100 * n), End: float64(101 * n)})
	}
	got, _ := invoke(t, 0, "find", saved(t, "kept", spanstest.OTLP(all...)), "00000000000000000000000000000001")
	testtool.WantIn(t, strings.Join(strings.Fields(got), " "), "10.000 4 × GC pause, the longest 4.000 ms", "call [")
	testtool.Want(t, "lines of pauses", strings.Count(got, "GC pause"), 1)
}

func TestACollectorsBinaryFileIsRefusedByName(t *testing.T) {
	for _, head := range []string{"\x00\x00\x03\x10\n\x8d\x06\n\xf0", "\x00\x00\x03\x10\x28\xb5\x2f\xfd\x04"} {
		_, stderr := invoke(t, 1, "find", saved(t, "traces", head))
		testtool.WantIn(t, stderr, "format json, with no compression")
	}
}

func TestWhatImportWritesIsReadBack(t *testing.T) {
	lines, _ := invoke(t, 0, "import", "--unsampled", "-o", "-", served(t))
	got, _ := invoke(t, 0, "find", saved(t, "spans.jsonl", lines), traceB)
	testtool.WantIn(t, got, "GET /b  [00000000000000b1]", "    simdjson")
}

func TestEveryCommandReadsPyTorchsTimeline(t *testing.T) {
	path := saved(t, "trace.json", `{"traceEvents":[
		{"ph":"X","name":"ProfilerStep#7","ts":0,"dur":9000},{"ph":"X","name":"aten::mm","ts":1000,"dur":2000},
		{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","ts":1500,"dur":5,"args":{"correlation":1}},
		{"ph":"X","cat":"kernel","name":"gemm","tid":7,"ts":4000,"dur":3000,"args":{"correlation":1}}]}`)
	list, _ := invoke(t, 0, "find", path)
	got, _ := invoke(t, 0, "find", path, list[strings.LastIndex(list, "3.000"):])
	testtool.WantIn(t, got, "3.000    aten::mm\n", "3.000      · 1 × gemm\n")
	got, _ = invoke(t, 0, "summary", path)
	testtool.WantIn(t, got, "Steps 7 to 7", "\nProfilerStep ", "100.0%  gemm")
	got, _ = invoke(t, 0, "diff", path, path)
	testtool.WantIn(t, got, "aten::mm (GPU)")
}

func TestViewJoinsAnyKindsOfFile(t *testing.T) {
	output, spans := filepath.Join(t.TempDir(), "page.html"), saved(t, "kept.jsonl", spanstest.OTLP(orders(5)...)+`{"resourceSp`)
	got, stderr := invoke(t, 0, "view", spans, saved(t, "quiet.jsonl", ""), "-o", output, served(t), profileSample("v1.chrome_timeline.json"))
	testtool.Want(t, "what is printed", got, output+"\n")
	testtool.WantIn(t, stderr, "kept.jsonl: The last line is cut short", "quiet.jsonl: It holds no spans.")
	testtool.WantIn(t, string(testtool.Must(os.ReadFile(output))), `"store"`, `"gemm"`, `"op b"`, "kept.jsonl: The last line")

	got, _ = invoke(t, 0, "view", "-o", "-", spans)
	testtool.WantIn(t, got, "<!doctype html>", "default-src")
	_, stderr = invoke(t, 2, "view", "-o", spans, spans)
	testtool.WantIn(t, stderr, "names a file that is read")
	_, stderr = invoke(t, 1, "view", saved(t, "quiet.jsonl", ""))
	testtool.WantIn(t, stderr, "the file is empty")
}

func TestViewOpensAPrivateFileOnlyIfThereIsADisplay(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("another system would start its real browser")
	}
	spans, opener := saved(t, "kept.jsonl", spanstest.OTLP(orders(5)...)), saved(t, "xdg-open", "#!/bin/sh\necho \"$1\" >>\"$0.log\"\n")
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("PATH", filepath.Dir(opener))
	t.Setenv("WAYLAND_DISPLAY", "")
	var printed string
	for _, display := range []string{"", "stand-in"} {
		t.Setenv("DISPLAY", display)
		printed, _ = invoke(t, 0, "view", spans)
		testtool.Want(t, "the mode", testtool.Must(os.Stat(strings.TrimSpace(printed))).Mode(), 0o600)
	}
	var opened []byte
	testtool.Await(t, "the page to be opened", func() bool {
		opened, _ = os.ReadFile(opener + ".log")
		return strings.HasSuffix(string(opened), printed)
	})
	testtool.Want(t, "what was opened", string(opened), printed)
}
