//go:build integration

package integration

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// TestH100Capture reads one second of PyTorch on two H100s, from the MIT-licensed
// GindaChen/nsys-ai. The file is not ours to ship; H100_CAPTURE says where it is.
func TestH100Capture(t *testing.T) {
	data, err := os.ReadFile(cmp.Or(os.Getenv("H100_CAPTURE"), "../../shared/nsys/h100_2gpu_1s.sqlite"))
	if err != nil {
		missing(t, "the H100 capture")
	}
	path := filepath.Join(t.TempDir(), "h100.sqlite") // nsys stats writes to its input
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	spans := otlptest.ReadJSON(t, strings.NewReader(command(t, nil, "import", "-o", "-", path)))
	byID, names, sum := map[string]*otlptest.Span{}, map[string]bool{}, sha256.New()
	for _, s := range spans {
		byID[s.TraceID+s.SpanID], names[s.Name] = s, true
		fmt.Fprintln(sum, s.TraceID, s.SpanID, s.ParentSpanID, s.Start, s.End, nameInReport(s))
	}
	// Users have stored these spans. The sum is of the first release's output.
	testtool.Want(t, "SHA-256", fmt.Sprintf("%x", sum.Sum(nil)), "dd37e2843109b9c2c88a5a9d6384b38f72684870a6ff647edcbdec6fe2369de6")
	testtool.Want(t, "span names", len(names), 232)

	kernels, perRange, activities := map[string]int{}, map[string]int64{}, map[string]int{}
	for _, s := range spans {
		if s.ParentSpanID != "" && byID[s.TraceID+s.ParentSpanID] == nil {
			t.Fatalf("%+v has a missing parent", s)
		}
		if activities[s.Attribute("gpu.activity")]++; s.Attribute("gpu.activity") != "kernel" {
			continue
		}
		kernels[fmt.Sprintln(s.Start, s.End-s.Start, s.Attribute("gpu.device"), s.Attribute("gpu.stream"), s.Attribute("gpu.grid"))]++
		for up := byID[s.TraceID+s.ParentSpanID]; up != nil; up = byID[up.TraceID+up.ParentSpanID] {
			if up.Attribute("nsight.kind") == "range" {
				perRange[up.Attribute("process.pid")+" "+up.Attribute("thread.id")+" :"+nameInReport(up)] += s.End - s.Start
			}
		}
	}
	if activities["kernel"] != 3442 || activities["memcpy"] != 904 || activities["memset"] != 22 || len(byID) != len(spans) {
		t.Errorf("device spans are %v, with %d ids for %d spans", activities, len(byID), len(spans))
	}

	want, key := map[string]int{}, ""
	query(t, path, `SELECT printf('%d %d %d %d %d,%d,%d', start + (SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME),
		end - start, deviceId, streamId, gridX, gridY, gridZ) FROM CUPTI_ACTIVITY_KIND_KERNEL`, func() { want[key+"\n"]++ }, &key)
	if !maps.Equal(kernels, want) {
		t.Error("the kernels' times differ from the report's")
	}

	theirs := map[string]int64{}
	for _, row := range stats(t, "nvtx_kern_sum", path) {
		if row["NVTX Range"] != "" {
			theirs[row["PID"]+" "+row["TID"]+" "+row["NVTX Range"]] += testtool.Must(strconv.ParseInt(row["Total Time (ns)"], 10, 64))
		}
	}
	t.Logf("%d spans; kernel time for %d ranges, and %d in nvtx_kern_sum", len(spans), len(perRange), len(theirs))
	if len(theirs) == 0 || !maps.Equal(perRange, theirs) {
		t.Error("kernel time by range differs from nvtx_kern_sum")
	}

	wantEachOperatorOnce(t, path, byID)

	j := startAdjustingJaeger(t)
	command(t, j.env(), "import", path)
	wantTrueTimes(t, j, slices.DeleteFunc(spans, func(s *otlptest.Span) bool { return s.Attribute("gpu.activity") == "" }))
}

// nameInReport puts PyTorch's counter back into a span's name.
func nameInReport(s *otlptest.Span) string {
	if id := s.Attribute("pytorch.op_id"); id != "" {
		return s.Name + ", op_id = " + id
	}
	return s.Name
}

// wantEachOperatorOnce holds summary and find to what was imported.
func wantEachOperatorOnce(t *testing.T, path string, byID map[string]*otlptest.Span) {
	type totals struct {
		Calls int
		GPU   int64 `json:"gpu_ns"`
	}
	want, isOperator := map[string]totals{}, func(name string) bool { return strings.HasPrefix(name, "aten::") }
	for _, s := range byID {
		if isOperator(s.Name) {
			want[s.Name] = totals{want[s.Name].Calls + 1, want[s.Name].GPU}
		}
		if s.Attribute("gpu.activity") == "" {
			continue
		}
		credited := map[string]bool{}
		for up := s; up != nil; up = byID[up.TraceID+up.ParentSpanID] {
			if isOperator(up.Name) && !credited[up.Name] {
				want[up.Name], credited[up.Name] = totals{want[up.Name].Calls, want[up.Name].GPU + s.End - s.Start}, true
			}
		}
	}
	var answer struct {
		Rows []struct {
			Name string
			totals
		}
	}
	testtool.Want(t, "error", json.Unmarshal([]byte(command(t, nil, "summary", "--json", path)), &answer), nil)
	got := map[string]totals{}
	for _, row := range answer.Rows {
		if isOperator(row.Name) {
			got[row.Name] = row.totals
		}
	}
	testtool.Want(t, "the summary", got, want)

	copies, _ := findJSON(t, path, "--name", "aten::copy_", "--limit", "99999")
	testtool.Want(t, "copies found", len(copies), want["aten::copy_"].Calls)
}
