//go:build integration

package integration

import (
	"fmt"
	"math/rand/v2"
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

// side is one of the servers that a benchmark compares.
type side struct {
	name string
	*server
	keeps bool
}

// serverEnv starts a collector, and returns the settings of a server that has the recorder and samples 1%.
func serverEnv(b *testing.B) []string {
	collector := &otlptest.Receiver{CountOnly: true}
	collector.Start(b)
	return slices.Concat(fineAndKept, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.Address, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01",
	})
}

// compareServers loads the sides in turns. It prints the first one's processor time for a request beside each other's.
func compareServers(b *testing.B, sides ...side) {
	const rounds, clients, each = 100, 32, 32
	random, spent := rand.New(rand.NewPCG(1, 2)), make([]time.Duration, len(sides))
	// A round ends for all at once, so a side also pays for what it exports or collects after its turn.
	round := func() (perRequest []time.Duration) {
		for _, i := range random.Perm(len(sides)) {
			sides[i].ask(b, clients, each)
		}
		for i, s := range sides {
			total := s.processorTime(b)
			perRequest, spent[i] = append(perRequest, (total-spent[i])/(clients*each)), total
		}
		return perRequest
	}
	for range 3 { // to warm up
		round()
	}
	for b.Loop() {
		for range rounds {
			costs := round()
			for i, floor := range sides[1:] {
				const line = "\nBenchmarkCost/case=%s-against-%s/from=many/side=%s 1 %d ns/op\n"
				fmt.Printf(line, sides[0].name, floor.name, "floor", costs[i+1])
				fmt.Printf(line, sides[0].name, floor.name, "ours", costs[0])
			}
		}
	}
	for _, s := range sides {
		s.stop(b, syscall.SIGTERM, 0) // it exits with 1 if it lost a span
		(&testtool.Result{Output: s.output()}).WantWarnings(b)
		if kept := !strings.Contains(s.output(), " KeptRequests:0 "); kept != s.keeps {
			b.Errorf("the side %s said\n%s", s.name, s.output())
		}
	}
}

// BenchmarkServer measures examples/server with the flight recorder, and without it or its watchdog.
func BenchmarkServer(b *testing.B) {
	env := serverEnv(b)
	off := slices.Concat(env, []string{"SOT_KEEP="})
	compareServers(b,
		side{"server", startServer(b, env), true},
		side{"why-off", startServer(b, slices.Concat(env, []string{"SOT_WHY=off"})), true},
		side{"recordonly", startBuiltServer(b, buildRecordOnlyServer(b), off), false},
		side{"export-all", startServer(b, slices.Concat(off, []string{"OTEL_TRACES_SAMPLER=always_on"})), false},
		side{"no-recorder", startServer(b, off), false},
	)
}

// BenchmarkServerStalling measures the watchdog while the server stalls for about half of the time.
func BenchmarkServerStalling(b *testing.B) {
	env := append(serverEnv(b), "FAULT_EVERY=50")
	compareServers(b,
		side{"stalling-server", startServer(b, env), true},
		side{"why-off", startServer(b, slices.Concat(env, []string{"SOT_WHY=off"})), true},
	)
}
