//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const jaegerConfig = `
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}, logs: {level: warn}}
extensions:
  jaeger_storage: {backends: {store: %s}}
  jaeger_query: {storage: {traces: store}, enable_tracing: false, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}
exporters:
  jaeger_storage_exporter: {trace_storage: store}
`

type jaeger struct {
	query, grpc, http string
	config            string
	process           *exec.Cmd
}

// startJaeger keeps spans on disk if they must outlive the process.
func startJaeger(t testing.TB, onDisk bool) *jaeger {
	t.Helper()
	dir := t.TempDir()
	j := &jaeger{
		query: otlptest.FreeAddress(t), grpc: otlptest.FreeAddress(t), http: otlptest.FreeAddress(t),
		config: filepath.Join(dir, "jaeger.yaml"),
	}
	store := "{memory: {max_traces: 100000}}"
	if onDisk {
		store = fmt.Sprintf("{badger: {ephemeral: false, directories: {keys: %q, values: %[1]q}}}", filepath.Join(dir, "data"))
	}
	j.startWith(t, fmt.Sprintf(jaegerConfig, store, j.query, otlptest.FreeAddress(t), j.grpc, j.http))
	return j
}

func (j *jaeger) startWith(t testing.TB, config string) {
	t.Helper()
	writeFile(t, j.config, config)
	j.start(t)
	t.Cleanup(j.kill)
}

func (j *jaeger) start(t testing.TB) {
	t.Helper()
	j.process = exec.CommandContext(t.Context(), tool(t, "jaeger"), "--config", j.config)
	j.process.Stdout = os.Stdout
	if err := j.process.Start(); err != nil {
		t.Fatal(err)
	}
	testtool.Await(t, "Jaeger to start", func() bool {
		for _, address := range []string{j.query, j.http} {
			response, err := http.Get("http://" + address + "/")
			if err != nil {
				return false
			}
			response.Body.Close()
		}
		return true
	})
}

func (j *jaeger) kill() {
	_ = j.process.Process.Kill()
	_ = j.process.Wait()
}

func (j *jaeger) env() []string {
	// The deadline is not what these tests are about, and a CI machine may be slow.
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + j.grpc, "SOT_SHUTDOWN_TIMEOUT=60s"}
}

// trace returns a trace's spans by id; none if Jaeger does not have it.
func (j *jaeger) trace(t testing.TB, id string) map[string]*otlptest.Span {
	t.Helper()
	response := testtool.Must(http.Get("http://" + j.query + "/api/v3/traces/" + id)) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	spans := map[string]*otlptest.Span{}
	if response.StatusCode == http.StatusNotFound {
		return spans
	}
	for _, s := range otlptest.ReadJSON(t, response.Body) {
		spans[s.SpanID] = s
	}
	return spans
}

// stored is a span as Jaeger received it.
type stored struct {
	*otlptest.Span
	service string
}

// received returns a trace before Jaeger adjusts it, so a span that came twice is there twice.
func (j *jaeger) received(t testing.TB, id string) (spans []stored) {
	t.Helper()
	response := testtool.Must(http.Get("http://" + j.query + "/api/v3/traces/" + id + "?raw_traces=true")) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	var answer struct {
		Result struct {
			ResourceSpans []struct {
				Resource   otlptest.Span // for its attributes
				ScopeSpans []struct{ Spans []*otlptest.Span }
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		t.Fatal("Jaeger answered", response.Status, err)
	}
	for _, r := range answer.Result.ResourceSpans {
		for _, scope := range r.ScopeSpans {
			for _, s := range scope.Spans {
				spans = append(spans, stored{s, r.Resource.Attribute("service.name")})
			}
		}
	}
	return spans
}

// trees returns a trace's spans by id, split by their topmost ancestor. It fails if an id came twice.
func (j *jaeger) trees(t testing.TB, id string) map[*otlptest.Span]map[string]*otlptest.Span {
	t.Helper()
	spans := map[string]*otlptest.Span{}
	for _, s := range j.received(t, id) {
		if spans[s.SpanID] != nil {
			t.Fatalf("trace %s has %+v twice", id, s.Span)
		}
		spans[s.SpanID] = s.Span
	}
	trees := map[*otlptest.Span]map[string]*otlptest.Span{}
	for _, s := range spans {
		top := s
		for spans[top.ParentSpanID] != nil {
			top = spans[top.ParentSpanID]
		}
		if trees[top] == nil {
			trees[top] = map[string]*otlptest.Span{}
		}
		trees[top][s.SpanID] = s
	}
	return trees
}
