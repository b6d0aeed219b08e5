//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const recordOnlySampler = `
type recordOnly struct{ sdktrace.Sampler }

func (s recordOnly) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	result := s.Sampler.ShouldSample(p)
	if result.Decision == sdktrace.Drop {
		result.Decision = sdktrace.RecordOnly
	}
	return result
}
`

// buildRecordOnlyServer builds examples/server with a sampler that samples 1%, and records the rest.
func buildRecordOnlyServer(b *testing.B) string {
	const option = "otlp.WithProviderOptions(sdktrace.WithSampler(recordOnly{sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.01))}))"
	source, dir := filepath.Join(testtool.Root(), "examples/server/main.go"), b.TempDir()
	changed, overlay := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json")
	text := replaceOnce(b, string(testtool.Must(os.ReadFile(source))), "otlp.Setup(ctx, ", "otlp.Setup(ctx, "+option+", ")
	writeFile(b, changed, replaceOnce(b, text, "import (\n", "import (\n\tsdktrace \"go.opentelemetry.io/otel/sdk/trace\"\n")+recordOnlySampler)
	writeFile(b, overlay, fmt.Sprintf(`{"Replace": {%q: %q}}`, source, changed))
	return buildServer(b, "-overlay="+overlay)
}

// processorTime returns how long the program's threads have run.
func (b *background) processorTime(t testing.TB) (total time.Duration) {
	for _, path := range testtool.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", b.processID))) {
		var ran time.Duration
		if _, err := fmt.Sscan(string(testtool.Must(os.ReadFile(path))), &ran); err != nil {
			t.Fatal(err)
		}
		total += ran
	}
	return total
}

// BenchmarkServer measures the processor time of examples/server for a request, with the flight
// recorder and in three ways without it. The four servers are loaded in turns.
func BenchmarkServer(b *testing.B) {
	const rounds, clients, each = 24, 32, 64
	collector := &otlptest.Receiver{CountOnly: true}
	collector.Start(b)
	env := slices.Concat(fineAndKept, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.Address, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01",
	})
	off := slices.Concat(env, []string{"SOT_KEEP="})
	sides := []struct {
		name string
		*server
	}{
		{"recorder", startServer(b, env)},
		{"recordonly", startBuiltServer(b, buildRecordOnlyServer(b), off)},
		{"export-all", startServer(b, slices.Concat(off, []string{"OTEL_TRACES_SAMPLER=always_on"}))},
		{"no-recorder", startServer(b, off)},
	}
	// Each side follows each other one equally often.
	orders := [][]int{{0, 1, 3, 2}, {1, 2, 0, 3}, {2, 3, 1, 0}, {3, 0, 2, 1}}
	// A round ends for all at once, so a side also pays for what it exports or collects after its turn.
	spent := make([]time.Duration, len(sides))
	round := func(order []int) (perRequest []time.Duration) {
		for _, i := range order {
			sides[i].ask(b, clients, each)
		}
		for i, s := range sides {
			total := s.processorTime(b)
			perRequest, spent[i] = append(perRequest, (total-spent[i])/(clients*each)), total
		}
		return perRequest
	}
	round(orders[0]) // to warm up
	for b.Loop() {
		for n := range rounds {
			costs := round(orders[n%len(orders)])
			for i, floor := range sides[1:] {
				const line = "\nBenchmarkCost/case=server-cpu-against-%s/from=many/side=%s 1 %d ns/op\n"
				fmt.Printf(line, floor.name, "floor", costs[i+1])
				fmt.Printf(line, floor.name, "ours", costs[0])
			}
		}
	}
	for i, s := range sides {
		s.stop(b, syscall.SIGTERM, 0) // it exits with 1 if it lost a span
		(&testtool.Result{Output: s.output()}).WantWarnings(b)
		if kept := !strings.Contains(s.output(), " KeptRequests:0 "); kept != (i == 0) {
			b.Errorf("the side %s said\n%s", s.name, s.output())
		}
	}
}
