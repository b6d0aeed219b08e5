//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// copyJaegerModule returns a writable copy of the module that holds HotROD, at the
// version that tools/jaeger pins.
func copyJaegerModule(t *testing.T) string {
	var source struct{ Dir string }
	found := sh(t, "../tools/jaeger", nil, "go", "mod", "download", "-json", "github.com/jaegertracing/jaeger")
	if err := json.Unmarshal([]byte(found), &source); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(source.Dir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// requirements returns the version of each module that dir's go.mod names, and of Go.
func requirements(t *testing.T, dir string) map[string]string {
	var file struct {
		Go, Toolchain string
		Require       []struct{ Path, Version string }
	}
	if err := json.Unmarshal([]byte(sh(t, dir, nil, "go", "mod", "edit", "-json")), &file); err != nil {
		t.Fatal(err)
	}
	versions := map[string]string{"go": file.Go, "toolchain": file.Toolchain}
	for _, r := range file.Require {
		versions[r.Path] = r.Version
	}
	return versions
}

// hotROD is a copy of HotROD's module, which requires ours.
type hotROD struct {
	dir string
	// tracing is the file that makes the providers, and required the versions, as they came.
	tracing  string
	required map[string]string
}

const hotRODTracing = "examples/hotrod/pkg/tracing/init.go"

// build imports one package of ours and changes one line, and checks that no other requirement changes.
func (h *hotROD) build(t *testing.T, pkg, line, changed string) (program string) {
	text := replaceOnce(t, h.tracing, "import (\n", "import (\n\t\""+module+"/"+pkg+"\"\n")
	writeFile(t, filepath.Join(h.dir, hotRODTracing), replaceOnce(t, text, line, changed))
	program = filepath.Join(t.TempDir(), "hotrod")
	// With -mod=mod, the go command raises whatever the new requirement needs raised.
	sh(t, h.dir, nil, "go", "build", "-mod=mod", "-o", program, "./examples/hotrod")
	after := requirements(t, h.dir)
	delete(after, module)
	for path, version := range h.required {
		testtool.Want(t, "the version of "+path, after[path], version)
		delete(after, path)
	}
	testtool.Want(t, "new requirements", after, map[string]string{})
	return program
}

// startHotROD runs all four services, under the command in front if there is one, and returns their addresses.
func startHotROD(t *testing.T, j *jaeger, setting string, front []string, program ...string) (*background, map[string]string) {
	args, addresses := slices.Concat(program, []string{"all"}), map[string]string{}
	// Each service would listen on every interface.
	for _, service := range []string{"customer", "driver", "route", "frontend"} {
		addresses[service] = otlptest.FreeAddress(t)
		host, port, _ := net.SplitHostPort(addresses[service])
		args = append(args, "--"+service+"-service-hostname="+host, "--"+service+"-service-port="+port)
	}
	b := startBackground(t, []string{setting, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + j.http}, front, args...)
	for service, address := range addresses {
		b.await(t, "the "+service+" service", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
	return b, addresses
}

const callerID = "00000000000000a1"

// dispatch orders a car, in a trace with the id and the flags given.
func dispatch(t *testing.T, frontend, traceID, flags string) {
	request := testtool.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+frontend+"/dispatch?customer=123", nil))
	request.Header.Set("traceparent", "00-"+traceID+"-"+callerID+"-"+flags)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("dispatch answered %s", response.Status)
	}
}

func TestHotROD(t *testing.T) {
	dir := copyJaegerModule(t)
	h := &hotROD{dir, string(testtool.Must(os.ReadFile(filepath.Join(dir, hotRODTracing)))), requirements(t, dir)}
	sh(t, dir, nil, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+testtool.Root())
	t.Run("adopts the bridge with two lines", h.adoptsBridge)
	t.Run("adopts the recorder with two calls", h.adoptsRecorder)
}

func (h *hotROD) adoptsBridge(t *testing.T) {
	program := h.build(t, "bridge", "sdktrace.NewTracerProvider(", "bridge.NewTracerProvider(")
	j, reportDir := startJaeger(t, false), t.TempDir()
	s, addresses := startHotROD(t, j, "SOT_EVENT_LEVEL=1", nsysArgs(t, reportDir), program)
	// HotROD never shuts its providers down, so the end of its last request may be lost.
	const traceID, lastID = "4bf92f3577b34da6a3ce929d0e0e0001", "4bf92f3577b34da6a3ce929d0e0e0002"
	for _, id := range []string{traceID, lastID} {
		dispatch(t, addresses["frontend"], id, "01")
		testtool.Await(t, "the request to reach Jaeger", func() bool { return spanNamed(j.trace(t, id), "/dispatch").SpanID != "" })
	}
	s.stop(t, syscall.SIGTERM, 128+int(syscall.SIGTERM))

	r := readReport(t, reportDir)
	ranges := r.where(func(e *event) bool { return e.kind != mark && e.ids["trace_id"] == traceID })
	spans := j.trace(t, traceID)
	testtool.Want(t, "ranges in Nsight, for the spans in Jaeger", len(ranges), len(spans))
	root := r.spans(t)[spanNamed(spans, "/dispatch").SpanID]
	if root == nil {
		t.Fatal("Nsight lacks the request's root")
	}
	for _, e := range ranges {
		span := spans[e.span()]
		if span == nil || span.Name != e.name || span.ParentSpanID != e.ids["parent_span_id"] || e.start < root.start || e.start > root.end {
			t.Errorf("Nsight has %+v, and Jaeger has %+v", e, span)
		}
	}
	// One span of each service behind the front end, through HTTP and gRPC.
	found := command(t, nil, "find", r.export, traceID)
	for _, name := range []string{"/customer", "SQL SELECT", "FindDriverIDs", "/route"} {
		testtool.WantIn(t, found, fmt.Sprintf("%s  [", name))
	}
	t.Logf("%d spans are on both sides", len(spans))
}

// crowdDatabase keeps that many calls queued for the database's one connection, until stop is called.
func crowdDatabase(t *testing.T, s *background, customer string, calls int) (stop func()) {
	const begun = "Loading customer"
	before := strings.Count(s.output(), begun)
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for range calls {
		all.Go(func() {
			request := testtool.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+customer+"/customer?customer=123", nil))
			for {
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					return
				}
				response.Body.Close()
			}
		})
	}
	s.await(t, "a queue for the database", func() bool { return strings.Count(s.output(), begun) >= before+calls })
	return func() { cancel(); all.Wait() }
}

func (h *hotROD) adoptsRecorder(t *testing.T) {
	const batching = "exp, sdktrace.WithBatchTimeout(1000*time.Millisecond)"
	program := h.build(t, "flight", "sdktrace.WithBatcher("+batching+"),", `
		sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(`+batching+`))),`)
	j := startJaeger(t, false)
	// Every request has a Redis call that fails, so auto would keep them all. The queue makes one take 5 s and not 0.5.
	s, addresses := startHotROD(t, j, "SOT_KEEP=3s", nil, program, "--fix-db-query-delay=100ms")
	const healthy = 3
	id := func(n int) string { return fmt.Sprintf("%032x", n+1) }
	for n := range healthy {
		dispatch(t, addresses["frontend"], id(n), "00")
	}
	stop := crowdDatabase(t, s, addresses["customer"], 45)
	dispatch(t, addresses["frontend"], id(healthy), "00")
	stop()

	// Each provider has a batcher of its own. HotROD logs each call of GetDriver that fails, and tries it again.
	retries := len(regexp.MustCompile(`\tredis timeout\t.*`+id(healthy)).FindAllString(s.output(), -1))
	want := map[string]int{
		"frontend: /dispatch": 1, "frontend: HTTP GET": 11, "frontend: driver.DriverService/FindNearest": 1,
		"customer: /customer": 1, "mysql: SQL SELECT": 1, "driver: driver.DriverService/FindNearest": 1,
		"redis-manual: FindDriverIDs": 1, "redis-manual: GetDriver": 10 + retries, "route: /route": 10,
	}
	got := map[string]int{}
	defer func() { t.Logf("the request has %v", got) }()
	s.await(t, "every span of the slow request", func() bool {
		clear(got)
		for _, span := range j.received(t, id(healthy)) {
			if !isEvidence(span.Span) {
				got[span.service+": "+span.Name]++
			}
		}
		return maps.Equal(got, want)
	})
	trees := j.trees(t, id(healthy))
	testtool.Want(t, "trees", len(trees), 1)
	for root, spans := range trees {
		testtool.Want(t, "the root", []string{root.Name, root.ParentSpanID}, []string{"/dispatch", callerID})
		testtool.Want(t, "the rule", root.Attribute("rangebridge.kept"), "3s")
		testtool.Want(t, "the culprit", root.Attribute("rangebridge.culprit"), "SQL SELECT")
		testtool.Want(t, "the culprit's span", root.Attribute("rangebridge.culprit_span_id"), spanNamed(spans, "SQL SELECT").SpanID)
		for _, span := range spans {
			if span != root && span.Attribute("rangebridge.kept") != "" || span.Attribute("rangebridge.unsampled") != "true" {
				t.Errorf("%s has %s", span.Name, span.Attributes)
			}
		}
	}
	// They would have left by the same batchers, and earlier.
	for n := range healthy {
		testtool.Want(t, "spans of a request that was not kept", len(j.received(t, id(n))), 0)
	}
	(&testtool.Result{Output: s.output()}).WantWarnings(t)
}
