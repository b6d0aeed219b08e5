//go:build integration

package integration

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

	wantKernelsInJaeger(t, path, byID)
}

// nameInReport puts PyTorch's counter back into a span's name.
func nameInReport(s *otlptest.Span) string {
	if id := s.Attribute("pytorch.op_id"); id != "" {
		return s.Name + ", op_id = " + id
	}
	return s.Name
}

func wantKernelsInJaeger(t *testing.T, path string, byID map[string]*otlptest.Span) {
	j := startJaeger(t, false)
	command(t, j.env(), "import", path)
	arrived, asked := 0, map[string]bool{}
	for _, s := range byID {
		if s.Attribute("gpu.activity") == "kernel" && !asked[s.TraceID] {
			asked[s.TraceID] = true
			for id, got := range j.trace(t, s.TraceID) {
				if sent := byID[s.TraceID+id]; got.Attribute("gpu.activity") == "kernel" && got.Start == sent.Start && got.End == sent.End {
					arrived++
				}
			}
		}
	}
	if arrived != 3442 {
		t.Errorf("%d kernels arrived in Jaeger with their exact times", arrived)
	}
}
