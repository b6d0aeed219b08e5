//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

type server struct {
	*background
	url string
}

// startServer runs examples/server, under the command in front if there is one.
// Its fault is off, unless env has FAULT_EVERY.
func startServer(t testing.TB, env []string, front ...string) *server {
	t.Helper()
	return startBuiltServer(t, buildServer(t), env, front...)
}

func buildServer(t testing.TB, flags ...string) string {
	t.Helper()
	return build(t, "examples/server", append(flags, "CGO_CFLAGS=-O2 -I"+sdk(t, "cuda-nvtx-dev/targets/*/include"))...)
}

func startBuiltServer(t testing.TB, program string, env []string, front ...string) *server {
	t.Helper()
	b := startBackground(t, env, front, "sh", "-c", `exec "$0" -listen 127.0.0.1:0 -fault-every "${FAULT_EVERY:-0}"`, program)
	return &server{b, b.awaitOutput(t, `listening on (\S+)\s`)}
}

type answer struct {
	Trace   string `json:"trace_id"`
	Sampled bool
}

func (s *server) post(client *http.Client) (a answer, err error) {
	response, err := client.Post(s.url+"/infer", "text/plain", strings.NewReader("some text"))
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&a)
	return a, err
}

func (s *server) ask(t testing.TB, clients, each int) []answer {
	answers := make([]answer, clients*each)
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	var all sync.WaitGroup
	for part := range slices.Chunk(answers, each) {
		all.Go(func() {
			for i := range part {
				var err error
				part[i], err = s.post(client)
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	return answers
}

func spanNamed(spans map[string]*otlptest.Span, name string) *otlptest.Span {
	for _, s := range spans {
		if s.Name == name {
			return s
		}
	}
	return &otlptest.Span{}
}

// requests gives each trace's own ranges in Nsight, and the batch that its link leads to.
func requests(t *testing.T, r *report) (byTrace map[string][]*event, batchOf map[string]*event) {
	ranges := r.spans(t)
	byTrace, batchOf = map[string][]*event{}, map[string]*event{}
	for _, e := range ranges {
		if e.domain != "rangebridge" || e.name == "wait for batch" {
			byTrace[e.ids["trace_id"]] = append(byTrace[e.ids["trace_id"]], e)
		}
	}
	for _, link := range r.named("link") {
		if from, to := ranges[link.span()], ranges[link.ids["link_span_id"]]; to.name == "batch" && from.holds(to) {
			batchOf[from.ids["trace_id"]] = to
		}
	}
	return byTrace, batchOf
}

func TestServerUnderNsight(t *testing.T) {
	j, dir := startJaeger(t, false), t.TempDir()
	s := startServer(t, append(j.env(), "SOT_EVENT_LEVEL=2", "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1"),
		nsysArgs(t, dir)...)
	answers := s.ask(t, 20, 100)
	s.stop(t, syscall.SIGTERM, 0)
	r := readReport(t, dir)

	byTrace, batchOf := requests(t, r)
	var sampled []string
	var guest string // a sampled request whose batch is in another trace
	for _, a := range answers {
		// otelhttp, both ends of otelgrpc, and the wait.
		closed := slices.DeleteFunc(byTrace[a.Trace], func(e *event) bool { return e.kind != startEnd || e.end-e.start > time.Minute || e.end <= e.start })
		batch, spans := batchOf[a.Trace], j.trace(t, a.Trace)
		if len(closed) != 4 || batch == nil || batch.kind != pushPop || (len(spans) > 0) != a.Sampled {
			t.Fatalf("%+v has %d ranges, %d spans and the batch %+v", a, len(closed), len(spans), batch)
		}
		if !a.Sampled {
			continue
		}
		sampled = append(sampled, a.Trace)
		if batch.ids["trace_id"] != a.Trace {
			guest = a.Trace
		}
		wait := spanNamed(spans, "wait for batch")
		if len(wait.Links) != 1 || wait.Links[0].SpanID != batch.span() || slices.ContainsFunc(closed, func(e *event) bool { return spans[e.span()] == nil }) {
			t.Fatalf("in Jaeger, %+v does not lead to %+v", wait, batch)
		}
		if back := j.trace(t, wait.Links[0].TraceID)[batch.span()]; back == nil || !strings.Contains(fmt.Sprint(back.Links), wait.SpanID) {
			t.Fatalf("in Jaeger, the batch %+v does not lead back to %s", back, wait.SpanID)
		}
	}
	t.Logf("%d requests, %d sampled, %d batches", len(answers), len(sampled), len(r.named("batch")))
	if len(sampled) < 120 || len(sampled) > 280 || guest == "" {
		t.Fatal("sampling is not about 10%")
	}

	t.Run("find", func(t *testing.T) {
		id := spanNamed(j.trace(t, guest), "POST /infer").TraceID
		found := command(t, nil, "find", r.path, "http://"+j.query+"/trace/"+id)
		t.Log(found)
		if !regexp.MustCompile(`(?s)POST /infer.*Predict.*Predict.*wait for batch.*→ batch  \[` + batchOf[id].span() + `.*score.*dense.*pool`).MatchString(found) {
			t.Error("find did not show the request and its batch")
		}
	})
	t.Run("import", func(t *testing.T) { checkImport(t, j, r) })
}

func checkImport(t *testing.T, j *jaeger, r *report) {
	before := map[string]int{}
	for _, e := range r.where(func(e *event) bool { return e.ids["sampled"] == "1" && e.kind != mark }) {
		if id := e.ids["trace_id"]; before[id] == 0 {
			before[id] = len(j.trace(t, id))
		}
	}
	command(t, j.env(), "import", r.path)
	command(t, j.env(), "import", r.export) // the same ids again
	native := slices.Concat(r.named("dense"), r.named("pool"))
	added, want := 0, 0
	for _, score := range r.named("score") {
		if score.ids["sampled"] != "1" {
			continue
		}
		want += 2
		spans := j.trace(t, score.ids["trace_id"])
		for _, c := range native {
			if s := spanNamed(spans, c.name); c.thread == score.thread && score.holds(c) &&
				(s.ParentSpanID != score.span() || s.End-s.Start != int64(c.end-c.start) || max(s.Start-spans[score.span()].End, spans[score.span()].Start-s.End) > 5e6) {
				t.Fatalf("%+v is not under %+v", s, spans[score.span()])
			}
		}
	}
	for id, had := range before {
		added += len(j.trace(t, id)) - had
	}
	if added != want || want == 0 {
		t.Errorf("import added %d spans, want %d", added, want)
	}
}

func TestJaegerRestarts(t *testing.T) {
	// One client at a time makes five spans a request: its batch is its own.
	const spansEach = 5
	for name, c := range map[string]struct {
		timeoutMs, exitCode int
	}{"within the timeout": {120_000, 0}, "past the timeout": {5000, 1}} {
		t.Run(name, func(t *testing.T) {
			j := startJaeger(t, true)
			s := startServer(t, append(j.env(), "SOT_EVENT_LEVEL=1", "OTEL_BSP_SCHEDULE_DELAY=50",
				fmt.Sprint("OTEL_EXPORTER_OTLP_TIMEOUT=", c.timeoutMs), fmt.Sprint("OTEL_BSP_EXPORT_TIMEOUT=", c.timeoutMs)))
			answers := s.ask(t, 1, 200)
			// A request that is stored but not yet answered would be counted twice.
			testtool.Await(t, "the first spans", func() bool { return len(j.trace(t, answers[199].Trace)) == spansEach })
			time.Sleep(200 * time.Millisecond)

			j.kill()
			answers = append(answers, s.ask(t, 1, 400)...) // all are answered with no collector
			if c.exitCode != 0 {
				testtool.Await(t, "a report of loss", func() bool { return strings.Contains(s.output(), "were lost") })
			}
			j.start(t)
			answers = append(answers, s.ask(t, 1, 200)...)
			s.stop(t, syscall.SIGINT, c.exitCode)

			delivered, lost := 0, testtool.Must(strconv.Atoi(regexp.MustCompile(`LostSpans:(\d+)`).FindStringSubmatch(s.output())[1]))
			for _, a := range answers {
				delivered += len(j.trace(t, a.Trace))
			}
			t.Logf("%d ended, %d delivered, %d lost", spansEach*len(answers), delivered, lost)
			if delivered+lost != spansEach*len(answers) || (lost > 0) != (c.exitCode != 0) || strings.Count(s.output(), "\n") > 8 {
				t.Errorf("the server said\n%s", s.output())
			}
		})
	}
}
