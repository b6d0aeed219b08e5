//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// linked returns the flags for a library under a prefix.
func linked(prefix, library string) []string {
	return []string{"-I", prefix + "/include", "-L", prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-l" + library, "-ldl", "-pthread"}
}

func TestRunWithNCCL(t *testing.T) {
	r := runToFile(t, []string{"CUDA_VISIBLE_DEVICES="}, compile(t, "nccl", linked(tool(t, "nccl"), "nccl")...))
	testtool.Want(t, "spans", pathsOf(r), []string{"/afterwards", "/ncclCommInitAll"})
	testtool.Want(t, "unclosed", spanNamed(r.spans, "ncclCommInitAll").Attribute("nsight.unclosed"), "")
}

func TestRunWithTBB(t *testing.T) {
	program, base := filepath.Join(t.TempDir(), "tbb"), filepath.Join(t.TempDir(), "p")
	sh(t, ".", nil, slices.Concat([]string{systemTool(t, "c++"), "-o", program, "-I", sdk(t, "cuda-nvtx-dev/targets/*/include"), "testdata/tbb.cc"},
		linked(tool(t, "runtimes"), "tbb"))...)
	r := runToFile(t, nil, "--profile", base, program)
	traces := map[string]bool{}
	for _, s := range r.spans {
		traces[s.TraceID] = true
	}
	testtool.Want(t, "traces", len(traces), 20)
	testtool.WantIn(t, r.output, "left out: on a library's worker threads", fmt.Sprintf("Wrote %d ranges", r.sent+r.leftOut))
	testtool.WantIn(t, strings.Join(strings.Fields(string(testtool.Must(os.ReadFile(base+".summary.txt")))), " "), "item 2000 ")
}

func TestRunWithOpenMP(t *testing.T) {
	object, program := compile(t, "openmp", "-c", "-fopenmp"), filepath.Join(t.TempDir(), "openmp")
	testtool.CC(t, append([]string{"-o", program, object, sdk(t, "*/lib/libittnotify.a")}, linked(tool(t, "runtimes"), "omp")...)...)
	r := runToFile(t, []string{"OMP_WAIT_POLICY=passive"}, program)
	var metadata []string
	for _, a := range spanNamed(r.spans, "task").Attributes {
		if strings.HasPrefix(a.Key, "itt.metadata") {
			metadata = append(metadata, a.Key)
		}
	}
	testtool.Want(t, "the task's metadata", metadata, []string{"itt.metadata.own"})
	testtool.WantIn(t, r.output, "Calls that are not taken: ", "frames ", "metadata for no open task ")
}

func TestOneDNNsWorkersStartNoTraces(t *testing.T) {
	main := filepath.Join(t.TempDir(), "main.c")
	writeFile(t, main, "int matmul(int rows);\nint main(void) { return matmul(1 << 14); }\n")
	r := runToFile(t, []string{"ONEDNN_ITT_TASK_LEVEL=2", "OMP_NUM_THREADS=2", "OMP_WAIT_POLICY=passive"},
		compile(t, "matmul", append([]string{main}, linked(tool(t, "onednn"), "dnnl")...)...))
	testtool.Want(t, "spans", pathsOf(r), []string{"/matmul", "/matmul"}) // to create it, and to run it
	testtool.WantIn(t, r.output, "left out: on a library's worker threads")
}

func TestRunTakesPayloadCallsAndRegions(t *testing.T) {
	// NVIDIA's header lets a client ask for an older version.
	for _, compat := range []string{"0x0103", "0x0104"} {
		r := runToFile(t, nil, compile(t, "payloads", "-DNVTX_EXT_PAYLOAD_COMPATID="+compat, sdk(t, "*/lib/libittnotify.a"), "-ldl", "-pthread"))
		testtool.Want(t, "spans", pathsOf(r), []string{
			"/after", "/by pointer", "/by pointer/(unnamed)", "/by pointer/embedded", "/by pointer/plain schema", "/by pointer/registered",
			"/infer", "/infer/layer", "/infer/layer/task",
		})
		for _, s := range r.spans {
			testtool.Want(t, s.Name+" is unclosed", s.Attribute("nsight.unclosed"), "")
		}
		testtool.Want(t, "metadata by id", spanNamed(r.spans, "infer").Attribute("itt.metadata.model"), "resnet")
		testtool.WantIn(t, r.output, "not taken: counters 2, frames 2, events 1, locks 1, names of categories and resources 1, metadata for no open task 1.")
	}
}

func TestRunPassesOnTheTraceState(t *testing.T) {
	receiver := &otlptest.Receiver{}
	receiver.Start(t)
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.Address, "TRACEPARENT=00-000000000000000000000000000000cd-00000000000000c1-03"}
	runSending(t, append(env, "TRACESTATE=a=1, b=2"), producer(t), "threads", "1", "1")
	testtool.Want(t, "spans", receiver.Seen().Count, inMixture)
	for _, s := range receiver.Seen().Spans {
		testtool.Want(t, "the state and the flags", fmt.Sprint(s.GetTraceState(), " ", s.GetFlags()), "a=1,b=2 3")
	}
	testtool.WantIn(t, runSending(t, append(env, "TRACESTATE=a=1"), "--output", "-", producer(t), "threads", "1", "1").output, `"traceState":"a=1"`, `"flags":3`)
	testtool.WantIn(t, runSending(t, append(env, "TRACESTATE=nonsense"), "true").output, `TRACESTATE="nonsense" is not`)
}

func TestAWorkersTraceStateIsCutBetweenEntries(t *testing.T) {
	const script = `
import ctypes, os, nvtx
shim = ctypes.CDLL(os.environ["RANGEBRIDGE_SHIM"])
shim.rangebridge_enter_with_state(b"00-%032x-%016x-01" % (1, 1), b"a=1,b=" + b"x" * 5000)
nvtx.mark("inside")
shim.rangebridge_leave()`
	testtool.WantIn(t, runSending(t, nil, "--output", "-", tool(t, "python"), "-c", script).output, `"traceState":"a=1"`)
}
