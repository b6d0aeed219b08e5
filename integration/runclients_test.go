//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

type oneDNNRequest struct {
	trace string
	slow  bool
}

// serveOneDNN runs the server, and returns its requests.
func serveOneDNN(t *testing.T, program string, env ...string) (r ran, requests []oneDNNRequest) {
	r = runSending(t, append(env, "SOT_EVENT_LEVEL=1", "OMP_WAIT_POLICY=passive", "OMP_NUM_THREADS=2"), program)
	for _, m := range regexp.MustCompile(`request (\w+) \d+ (\w+)`).FindAllStringSubmatch(r.output, -1) {
		requests = append(requests, oneDNNRequest{m[1], m[2] == "true"})
	}
	if len(requests) != 80 || r.lost > 0 || strings.Contains(r.output, "rangebridge: ") {
		t.Fatal(r.output)
	}
	return r, requests
}

// wantMatmuls checks that each guard of a request is there once, with its own matmul.
func wantMatmuls(t *testing.T, j *jaeger, trace string, regions int) {
	t.Helper()
	var spans map[string]*otlptest.Span
	testtool.Await(t, "a whole request", func() bool {
		spans = j.trace(t, trace)
		return len(spans) >= 7+regions
	})
	want := []string{"/request", "/request/layer", "/request/layer"}
	want = slices.Concat(want, slices.Repeat([]string{"/request/layer/fine"}, regions), slices.Repeat([]string{"/request/layer/matmul"}, 4))
	testtool.Want(t, "spans", pathsOf(ran{spans: spans}), want)
	for _, s := range spans {
		if s.Name == "matmul" {
			testtool.WantIn(t, s.Attribute("itt.metadata"), ","+spans[s.ParentSpanID].Attribute("rows")+"x32:32x32")
			testtool.WantIn(t, s.Attribute("itt.domain"), "dnnl::primitive::")
		}
	}
}

func TestRunWithOneDNN(t *testing.T) {
	j, prefix := startJaeger(t, false), tool(t, "onednn")
	object := compile(t, "matmul", "-c", "-fPIC", "-I", filepath.Join(prefix, "include"))
	program := build(t, "integration/programs/onednn",
		fmt.Sprintf("-ldflags=-linkmode=external -extldflags '%s -L%s/lib -Wl,-rpath,%[2]s/lib -ldnnl'", object, prefix))

	t.Run("sampled", func(t *testing.T) {
		r, requests := serveOneDNN(t, program, j.env()...)
		testtool.Want(t, "sent", r.sent, 4*len(requests))
		for _, request := range requests {
			wantMatmuls(t, j, request.trace, 0)
		}
	})
	t.Run("kept", func(t *testing.T) {
		r, requests := serveOneDNN(t, program, append(j.env(), "OTEL_TRACES_SAMPLER=always_off", "SOT_KEEP=2s", "SOT_WHY=off")...)
		// On a busy machine, a request may be slow by itself.
		kept := slices.DeleteFunc(slices.Clone(requests), func(q oneDNNRequest) bool { return !q.slow && len(j.trace(t, q.trace)) == 0 })
		for _, request := range kept {
			wantMatmuls(t, j, request.trace, 1)
		}
		if len(kept) == 0 || len(kept) > len(requests)/2 || r.sent != 4*len(kept) {
			t.Errorf("%d requests were kept\n%s", len(kept), r.output)
		}
	})
}

const workerScript = "programs/worker/worker.py"

func TestPythonWorkerJoinsItsRequest(t *testing.T) {
	j := startJaeger(t, false)
	for _, env := range [][]string{nil, {"OTEL_TRACES_SAMPLER=always_off", "SOT_KEEP=all"}} {
		r := runSending(t, slices.Concat(j.env(), env, []string{"SOT_EVENT_LEVEL=1"}), build(t, "integration/programs/worker"), tool(t, "python"), workerScript)
		traces := regexp.MustCompile(`trace (\w+): "(?:to|the)"`).FindAllStringSubmatch(r.output, -1)
		if len(traces) != 2 || r.sent != 6 {
			t.Fatal(r.output)
		}
		for _, m := range traces {
			testtool.Await(t, "a whole request", func() bool { return len(j.trace(t, m[1])) >= 5 })
			const call = "/request/call worker"
			testtool.Want(t, "spans", pathsOf(ran{spans: j.trace(t, m[1])}),
				[]string{"/request", call, call + "/commonest word", call + "/commonest word/count", call + "/commonest word/split"})
		}
	}
}

// statusKiB reads a size from a process's status.
func statusKiB(pid, field string) int {
	status := testtool.Must(os.ReadFile("/proc/" + pid + "/status"))
	return testtool.Must(strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1])))
}

func TestPythonWorkersMemoryStaysFlat(t *testing.T) {
	const warmUp, requests, atOnce = 10_000, 100_000, 100
	c := converse(t, nil, "--output", os.DevNull, "sh", "-c", `echo $$; exec "$@"`, "sh", tool(t, "python"), workerScript)
	pid, before := c.line(t), 0
	for sent := 0; sent < warmUp+requests; sent += atOnce {
		if sent == warmUp {
			before = statusKiB(pid, "RssAnon")
		}
		for i := range atOnce {
			fmt.Fprintf(c.in, `{"traceparent": "00-%032x-%016[1]x-01", "text": "a b a"}`+"\n", 1+sent+i)
		}
		for range atOnce {
			c.line(t)
		}
	}
	// The shared ring is left out: it grows, up to its limit, whenever run falls behind.
	after := statusKiB(pid, "RssAnon")
	t.Logf("the worker had %d KiB before %d requests, and %d KiB after", before, requests, after)
	// Python itself drifts by some hundreds of KiB. The smallest leak, of 32 bytes a request, would add 3,125.
	if after-before > 2048 {
		t.Error("it grew")
	}
	r := c.finish(t)
	r.wantEmitted(t, 4*(warmUp+requests))
	if r.sent == 0 {
		t.Error(r.output)
	}
}
