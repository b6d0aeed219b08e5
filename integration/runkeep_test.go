//go:build integration

package integration

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func keepOnly(rules string) []string {
	return []string{"OTEL_TRACES_SAMPLER=always_off", "SOT_KEEP=" + rules}
}

// spansOfSteps returns all that Jaeger has from a service of that name.
func spansOfSteps(t *testing.T, j *jaeger) []*otlptest.Span {
	query := url.Values{
		"query.service_name": {"steps"}, "query.num_traces": {"1000"},
		"query.start_time_min": {time.Now().Add(-time.Hour).Format(time.RFC3339)},
		"query.start_time_max": {time.Now().Add(time.Hour).Format(time.RFC3339)},
	}
	response := testtool.Must(http.Get("http://" + j.query + "/api/v3/traces?" + query.Encode())) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil
	}
	return otlptest.ReadJSON(t, response.Body)
}

// wantHungStep checks the tree under a top span.
func wantHungStep(t *testing.T, spans map[string]*otlptest.Span, top *otlptest.Span) {
	t.Helper()
	unfinished := map[string]string{}
	for _, s := range spans {
		if s.SpanID == top.SpanID || s.ParentSpanID == top.SpanID {
			unfinished[s.Name] = s.Attribute("rangebridge.unfinished")
			testtool.Want(t, "unsampled", s.Attribute("rangebridge.unsampled"), "true")
		}
	}
	testtool.Want(t, "unfinished", unfinished, map[string]string{"step": "true", "load": "", "compute": "true"})
	testtool.Want(t, "culprit", top.Attribute("rangebridge.culprit"), "compute")
	if culprit := spans[top.Attribute("rangebridge.culprit_span_id")]; culprit == nil || culprit.ParentSpanID != top.SpanID {
		t.Errorf("the culprit of %+v is %+v", top, culprit)
	}
}

func TestRunShowsAHungProcess(t *testing.T) {
	j := startJaeger(t, false)
	c := converse(t, slices.Concat(j.env(), keepOnly("auto"), []string{"OTEL_SERVICE_NAME=steps"}), compile(t, "steps", "-ldl"), "hang")
	pid := testtool.Must(strconv.Atoi(c.line(t)))
	var snapshot *otlptest.Span
	testtool.Await(t, "a snapshot", func() bool {
		for _, s := range spansOfSteps(t, j) {
			if s.Attribute("rangebridge.snapshot") == "1" {
				snapshot = s
			}
		}
		return snapshot != nil && len(j.trace(t, snapshot.TraceID)) >= 3
	})
	wantHungStep(t, j.trace(t, snapshot.TraceID), snapshot)

	testtool.Want(t, "the error of kill", syscall.Kill(pid, syscall.SIGKILL), nil)
	_ = c.Wait()
	testtool.WantIn(t, c.stderr.String(), "Snapshots of overdue requests: ")
	testtool.Await(t, "the request itself", func() bool {
		spans := j.trace(t, snapshot.TraceID)
		for _, s := range spans {
			if s.Name == "step" && s.Attribute("rangebridge.snapshot") == "" && len(spans)%3 == 0 {
				wantHungStep(t, spans, s)
				return true
			}
		}
		return false
	})
}

func TestRunJudgesWhatTheCommandLeavesOpen(t *testing.T) {
	program, file := compile(t, "steps", "-ldl"), filepath.Join(t.TempDir(), "spans.jsonl")
	crashed := testtool.NewProcess(t, testtool.Env(keepOnly("1s")...), testtool.ExitCode(128+int(syscall.SIGSEGV))).
		Run(t, build(t, "cmd/rangebridge"), "run", "--output", file, program, "crash")
	readCounts(t, crashed.Output).wantEmitted(t, 604)
	spans := otlptest.ReadJSON(t, bytes.NewReader(testtool.Must(os.ReadFile(file))))
	root := spans[len(spans)-4]
	testtool.Want(t, "the root", []string{root.Name, root.Attribute("rangebridge.unfinished"), root.Attribute("rangebridge.culprit")}, []string{"step", "true", "kernel"})

	exited := runToFile(t, keepOnly("1h"), program, "exit")
	exited.wantEmitted(t, 603)
	testtool.WantIn(t, exited.output, "Sent 0 spans", "Requests that never ended, and that no rule kept: 1.")
	testtool.WantIn(t, runToFile(t, keepOnly("1us"), program, "exit").output, "past the rate of 10 a second: ")
}

func TestRunWritesAKeptStepWhileTheCommandRuns(t *testing.T) {
	file := filepath.Join(t.TempDir(), "spans.jsonl")
	c := converse(t, keepOnly("1s"), "--output", file, "--min-duration", "1h", compile(t, "steps", "-ldl"), "stall")
	c.line(t)
	began := time.Now()
	testtool.Await(t, "the slow step", func() bool { return bytes.HasSuffix(testtool.Must(os.ReadFile(file)), []byte("\n")) })
	t.Logf("it took %v to reach the file", time.Since(began))
	spans := otlptest.ReadJSON(t, bytes.NewReader(testtool.Must(os.ReadFile(file))))
	testtool.Want(t, "the culprit", spans[0].Attribute("rangebridge.culprit_span_id"), spans[1].SpanID)
	c.finish(t).wantEmitted(t, 603)
}
