package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/request"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func invoke(t *testing.T, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if code := run(t.Context(), args, &out, &errs); code != wantCode {
		t.Fatalf("%q exited with %d, want %d\n%s%s", args, code, wantCode, &out, &errs)
	}
	return out.String(), errs.String()
}

func TestFindFollowsARequestIntoItsBatch(t *testing.T) {
	report := served(t)
	want := `Trace 000000000000000000000000000000bb

  Start (ms)  Length (ms)    Self (ms)  Process   Thread   GPU (ms)  Range
       0.005        0.995        0.985        1       12          -  GET /b  [00000000000000b1]
       0.010        0.010        0.002        1       13          -    parse  [00000000000000b2]
       0.011        0.008        0.008        1       13          -      simdjson
       0.100        0.400        0.110        1       11      0.057    → batch  [00000000000000a2]  (serves 1)  (linked, in trace 12345678901234567890123456789012)
       0.110        0.290        0.110        1       11      0.057      fine
       0.120        0.180        0.180        1       11      0.057        cublas\x1b�
                                                              0.050          · 1 × memcpy Host-to-Device
                                                              0.007          · 1 × gemm
`
	for _, id := range []string{traceB, "BB", " 0xbb\r", "http://jaeger:16686/base/trace/bb?uiFind=b2", "00-" + traceB + "-00000000000000b1-01"} {
		if got, _ := invoke(t, 0, "find", report, id); got != want {
			t.Errorf("%q gives\n%s", id, got)
		}
	}
	got, _ := invoke(t, 0, "find", report, "b2")
	testtool.WantIn(t, got, "Trace "+traceB, "[00000000000000b2]  (the span asked for)")

	if got, _ = invoke(t, 0, "find", report, traceA); strings.Contains(got, "GET /b") || strings.Contains(got, "other goroutine") {
		t.Errorf("what is not this request's is shown:\n%s", got)
	}
}

func TestFindListsTheSlowest(t *testing.T) {
	report := served(t)
	text, _ := invoke(t, 0, "find", report, "--jaeger", "jaeger:16686/search?service=x")
	testtool.WantIn(t, text, "slowest 2 of 2", traceB+"  GET /b\n", "request  http://jaeger:16686/trace/"+traceA)

	text, _ = invoke(t, 0, "find", "--json", "-n1", report)
	var got struct {
		Version int
		Ranges  []request.Node
	}
	if err := json.Unmarshal([]byte(text), &got); err != nil || got.Version != 1 || len(got.Ranges) != 1 ||
		got.Ranges[0].TraceID != traceB || got.Ranges[0].Duration != 995_000 {
		t.Errorf("%v: %s", err, text)
	}
}

// imported returns each span as "parent>name", and fails on a missing parent.
func imported(t *testing.T, report string, flags ...string) (edges, stderr string, spans []*otlptest.Span) {
	t.Helper()
	out, stderr := invoke(t, 0, append([]string{"import", "-o", "-", report}, flags...)...)
	spans = otlptest.ReadJSON(t, strings.NewReader(out))
	names := map[string]string{traceA + "00000000000000a2": "(batch)"}
	for _, s := range spans {
		names[s.TraceID+s.SpanID] = strings.Fields(strings.Split(s.Name, "\x1b")[0])[0]
	}
	var all []string
	for _, s := range spans {
		parent, ok := names[s.TraceID+s.ParentSpanID]
		if !ok && s.ParentSpanID != "" {
			t.Errorf("%q has a missing parent", s.Name)
		}
		all = append(all, parent+">"+names[s.TraceID+s.SpanID])
	}
	return strings.Join(all, " "), stderr, spans
}

func TestImport(t *testing.T) {
	report := served(t)
	const launches = "cublas>cudaLaunchKernel cublas>cudaLaunchKernel cudaLaunchKernel>gemm "
	for _, c := range []struct{ flags, want, says string }{
		{"", ">CUDA >CUDA (batch)>fine fine>cublas >other " + launches + "CUDA>other CUDA>no cudaLaunchKernel>memcpy", "3 left out: in unsampled"},
		{"--trace bb", ">GET GET>parse parse>simdjson", "11 left out: in other traces"},
		{"--trace a2 --min-duration 5us", "(batch)>fine fine>cublas cublas>gemm cublas>memcpy", "2 left out: shorter than 5µs"},
		{"--trace a2 --max-spans 3", "(batch)>fine fine>cublas cublas>memcpy", "3 left out: past 3 spans"},
		{"--unsampled --min-duration 1s", ">GET GET>parse", "2 left out: the program exported"},
	} {
		got, stderr, _ := imported(t, report, strings.Fields(c.flags)...)
		if got != c.want {
			t.Errorf("%q gives\n%s, want\n%s", c.flags, got, c.want)
		}
		testtool.WantIn(t, stderr, c.says)
	}
}

func TestImportedDeviceSpans(t *testing.T) {
	_, _, spans := imported(t, served(t))
	var got []string
	for _, s := range spans {
		if s.TraceID == traceA && s.Attribute("gpu.activity") != "" {
			line := fmt.Sprint(s.SpanID, " ", s.Start-nsighttest.Epoch, s.End-s.Start)
			for _, key := range []string{"activity", "device", "stream", "grid", "block", "bytes"} {
				line += " " + s.Attribute("gpu."+key)
			}
			got = append(got, line)
		}
	}
	// The ids are stored in users' collectors, so they stay as they are.
	if want := []string{"980cc79ec409785e 601000 7000 kernel 1 7 4,2,1 128,1,1 ", "018da60ba7606b1f 700000 50000 memcpy 1 7   4096"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestImportSendsWhatItWouldWrite(t *testing.T) {
	report := served(t)
	before, _ := os.ReadFile(report)
	_, _, written := imported(t, report)
	r := &otlptest.Receiver{}
	stop := r.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.Address)
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
	invoke(t, 0, "import", report)
	seen := r.Seen()
	testtool.WantIn(t, seen.Resource["service.name"], "nsight")
	if len(seen.Spans) != len(written) {
		t.Fatalf("%d spans were sent and %d written", len(seen.Spans), len(written))
	}
	for i, s := range seen.Spans {
		if w := written[i]; hex.EncodeToString(s.GetSpanId()) != w.SpanID || s.GetName() != w.Name || int64(s.GetEndTimeUnixNano()) != w.End {
			t.Errorf("sent %v, wrote %+v", s, w)
		}
	}

	stop()
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
	_, stderr := invoke(t, 1, "import", report)
	testtool.WantIn(t, stderr, "stopped after sending 0 spans", r.Address, "--output")
	invoke(t, 2, "import", "--output", report, report)
	after, _ := os.ReadFile(report)
	if files, _ := os.ReadDir(filepath.Dir(report)); !bytes.Equal(before, after) || len(files) != 1 {
		t.Errorf("the report or its folder changed: %v", files)
	}
}

func TestMissingTablesAndOddPaths(t *testing.T) {
	report := served(t, "DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE NVTX_EVENTS; DROP TABLE ENUM_CUDA_MEMCPY_OPER")
	odd := filepath.Join(t.TempDir(), "a b%20?#'.db")
	if err := os.Rename(report, odd); err != nil {
		t.Fatal(err)
	}
	if got, _, _ := imported(t, odd); got != ">CUDA >CUDA CUDA>gemm CUDA>other CUDA>no CUDA>memcpy" {
		t.Errorf("got %s", got)
	}
}

func TestBadReports(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	whole, _ := os.ReadFile(served(t))
	scrambled := slices.Concat(whole[:4096], bytes.Repeat([]byte{0xff}, len(whole)-4096))
	for want, path := range map[string]string{
		"no such file":                filepath.Join(t.TempDir(), "none"),
		"not a regular file":          t.TempDir(),
		"empty":                       file(nil),
		"not a Nsight Systems report": file([]byte("hello")),
		"truncated":                   file(whole[:len(whole)/2]),
		"damaged":                     file(scrambled),
		"not on PATH":                 file([]byte("NVIDIA Tegra Profiler Report 1.")),
		"not a Nsight Systems export": nsighttest.Write(t, "DROP TABLE StringIds; DROP TABLE NVTX_EVENTS"),
		"SOT_EVENT_LEVEL":             nsighttest.Write(t),
		`older schema "2.1`:           served(t, "UPDATE META_DATA_EXPORT SET value = '2.1.0'"),
		"lacks endGlobalTid":          served(t, "ALTER TABLE NVTX_EVENTS DROP endGlobalTid"),
		"without --include-json": served(t, `UPDATE NVTX_EVENTS SET jsonText = NULL, domainId = 1;
			CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES AS SELECT 1 AS domainId, 'rangebridge' AS name`),
	} {
		output := filepath.Join(t.TempDir(), "out")
		for _, args := range [][]string{{"find", path}, {"import", "-o", output, path}} {
			_, stderr := invoke(t, 1, args...)
			_, message, _ := strings.Cut(stderr, path)
			testtool.WantIn(t, message, want, "; ")
		}
		if left, _ := os.ReadDir(filepath.Dir(output)); len(left) > 0 {
			t.Errorf("%s: %v was left behind", want, left)
		}
	}
	_, stderr := invoke(t, 1, "find", served(t), "abc")
	testtool.WantIn(t, stderr, "no trace or span 0000000000000abc")
}

func TestUsage(t *testing.T) {
	for _, args := range []string{"--help", "help", "help find", "find -h", "import --help", "doctor --help"} {
		stdout, _ := invoke(t, 0, strings.Fields(args)...)
		testtool.WantIn(t, stdout, "Usage: rangebridge")
	}
	for _, args := range []string{
		"", "fnd", "find", "diff a b c", "find a --nope", "find a xyz", "find a 0", "find a -n0", "find a --jaeger http://",
		"import a --min-duration 5", "import a --max-spans 0", "import a --trace zz",
	} {
		if stdout, stderr := invoke(t, 2, strings.Fields(args)...); stdout != "" || !strings.Contains(stderr, "--help") {
			t.Errorf("%q printed %q and %q", args, stdout, stderr)
		}
	}
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{false: "", true: "\r\x1b[Kreading: 1 of 4 (25%)\r\x1b[K"} {
		var out strings.Builder
		c := &console{stderr: &out, terminal: terminal}
		c.progress("reading", 1, 4)
		if c.clearProgress(); out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}
