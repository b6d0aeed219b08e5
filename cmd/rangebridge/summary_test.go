package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func profileSample(name string) string {
	return filepath.Join(testtool.Root(), "profiler", "testdata", name)
}

// training makes a report of steps that each launch a kernel of some length, in µs.
func training(t *testing.T, steps, gemm int) string {
	t.Helper()
	thread := nsighttest.Thread{PID: 1, TID: 11}
	statements := []string{thread.StartEnd("window", 0, 1000*steps, nsighttest.IDs{}), thread.Kernel("warm up", 1, 2, 5)}
	for i := range steps {
		at := 1000*i + 10
		statements = append(statements,
			thread.Push(fmt.Sprint("step ", i), at, at+900+i, nsighttest.IDs{Trace: i + 1, Span: i + 1}),
			thread.Push("cublas", at+100, at+300), thread.Kernel("gemm\x1b", at+150, at+200, at+200+gemm))
	}
	return nsighttest.Write(t, statements...)
}

func TestSummaryOfAReport(t *testing.T) {
	report, flame := training(t, 5, 100), filepath.Join(t.TempDir(), "new", "flame.pb.gz")
	got, _ := invoke(t, 0, "summary", "--tree", "--pprof", flame, report)
	_, tables, _ := strings.Cut(got, "\n\n")
	testtool.Want(t, "tables", tables,
		`Event       Calls       Total        Self       Min       Max       Ave   Ratio         GPU       P50       P99  Slowest
step #          5       4.510       3.510     0.900     0.904     0.902  100.0%       0.500     0.902     0.904  00000000000000000000000000000005
  cublas        5       1.000       1.000     0.200     0.200     0.200   22.2%       0.500     0.200     0.200  00000000000000000000000000000001

GPU time: 0.503 ms. The top 2 of 2 kernels and copies:

   Calls       Total       Ave   Share  Name
       5       0.500     0.100   99.4%  gemm\x1b
       1       0.003     0.003    0.6%  warm up
`)
	testtool.Want(t, "stacks", len(testtool.Must(pb.ParseData(testtool.Must(os.ReadFile(flame)))).Sample), 5)

	got, _ = invoke(t, 0, "summary", "--each-name", "--sort", "P99", report)
	testtool.WantIn(t, got, "Slowest\nstep 4 ")
}

func TestSummaryAsJSON(t *testing.T) {
	for name, want := range map[string]string{
		"current.chrome_timeline.json": "{1 [{step 2 19000000} {op 3 8000000} {launch 1 999998}] {1} {12288}}",
		"v1.chrome_timeline.json":      "{1 [{step 0 1 10000000} {step 1 1 9000000} {op a 2 4000000} {op b 1 4000000} {launch 1 999998}] {0} {0}}",
	} {
		text, _ := invoke(t, 0, "summary", "--json", profileSample(name))
		var got struct {
			Version int
			Rows    []struct {
				Name  string
				Calls int
				Total int64 `json:"total_ns"`
			}
			Pauses struct{ Count int } `json:"gc_pauses"`
			Memory struct {
				Peak int64 `json:"peak_bytes"`
			}
		}
		testtool.Want(t, "error", json.Unmarshal([]byte(text), &got), nil)
		testtool.Want(t, name, fmt.Sprint(got), want)
	}
}

func TestSummaryRefusesWrongFlags(t *testing.T) {
	report := training(t, 1, 1)
	_, stderr := invoke(t, 2, "summary", "--sort", "speed", report)
	testtool.WantIn(t, stderr, `"speed"; use one of total, self`)
	_, stderr = invoke(t, 2, "summary", "--pprof", report, report)
	testtool.WantIn(t, stderr, "the file that is read")
}

func TestANameNestedInItselfHasItsGPUTimeOnce(t *testing.T) {
	report := nsighttest.Write(t, goThread.Push("solve", 0, 900), goThread.Push("split", 10, 800), goThread.Push("solve", 20, 700),
		goThread.Kernel("gemm", 30, 100, 400), goThread.Kernel("gemm", 850, 900, 950))
	for flag, want := range map[string]string{
		"--tree=false": "{[{solve 350000} {split 300000}]}",
		"--tree=true":  "{[{solve 350000} {split 300000} {solve 300000}]}",
	} {
		text, _ := invoke(t, 0, "summary", "--json", flag, report)
		var got struct {
			Rows []struct {
				Name string
				GPU  int `json:"gpu_ns"`
			}
		}
		testtool.Want(t, "error", json.Unmarshal([]byte(text), &got), nil)
		testtool.Want(t, flag, fmt.Sprint(got), want)
	}
}

func TestAReportWithNoRangesSaysWhyAndWhatItHas(t *testing.T) {
	const traced = "CREATE TABLE META_DATA_CAPTURE AS SELECT 'PROCESS_0:COLLECT_NVTX_TRACE' AS name, '%t' AS value"
	work := []string{goThread.Kernel("gemm", 10, 20, 30), goThread.Kernel("gemm", 40, 50, 60), goThread.Graph(3, 70, 80, 90)}
	for why, statement := range map[string]string{
		"nsys did not trace NVTX": fmt.Sprintf(traced, false) + "; DROP TABLE NVTX_EVENTS",
		"the program made none":   fmt.Sprintf(traced, true),
		"set SOT_EVENT_LEVEL=1":   "",
	} {
		report := nsighttest.Write(t, append(work, statement)...)
		for _, args := range [][]string{{"summary"}, {"summary", "--json"}, {"find"}} {
			stdout, stderr := invoke(t, 0, append(args, report)...)
			testtool.WantIn(t, stdout+stderr, "The report has no ranges: ", why, "It does have CUDA calls: 3, kernels: 2, graph replays: 1.")
		}
		text, _ := invoke(t, 0, "summary", report)
		testtool.WantIn(t, text, "2       0.020     0.010   66.7%  gemm\n")
	}
	text, _ := invoke(t, 0, "summary", nsighttest.Write(t, goThread.StartEnd("window", 0, 999, ids{})))
	testtool.WantIn(t, text, "Note: The report has no ranges: the program made none")
}
