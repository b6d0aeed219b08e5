//go:build integration

package integration

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// BenchmarkServerUnderRun measures the processor time of a server for a request, alone and under
// "rangebridge run", and with that of run added. The two are loaded in turns.
func BenchmarkServerUnderRun(b *testing.B) {
	const rounds, clients, each = 24, 32, 128
	collector := &otlptest.Receiver{CountOnly: true}
	collector.Start(b)
	env := []string{
		"SOT_EVENT_LEVEL=1", "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.Address,
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01",
	}
	program := build(b, "integration/programs/guarded")
	alone, under := startBuiltServer(b, program, env), startBuiltServer(b, program, env, build(b, "cmd/rangebridge"), "run", "--")
	processes := []*background{alone.background, under.background, {processID: under.cmd.Process.Pid}}
	spent := make([]time.Duration, len(processes))
	round := func() (perRequest []time.Duration) {
		alone.ask(b, clients, each)
		under.ask(b, clients, each)
		for i, p := range processes {
			total := p.processorTime(b)
			perRequest, spent[i] = append(perRequest, (total-spent[i])/(clients*each)), total
		}
		return perRequest
	}
	round() // to warm up
	for b.Loop() {
		for range rounds {
			const line = "\nBenchmarkCost/case=%s/from=many/side=floor 1 %d ns/op\nBenchmarkCost/case=%[1]s/from=many/side=ours 1 %[3]d ns/op\n"
			costs := round()
			fmt.Printf(line, "server-cpu-under-run", costs[0], costs[1])
			fmt.Printf(line, "server-and-run-cpu", costs[0], costs[1]+costs[2])
		}
	}
	under.stop(b, syscall.SIGTERM, -1)
	testtool.Want(b, "lost ranges", readCounts(b, under.output()).lost, 0)
}
