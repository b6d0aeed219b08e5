package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// synthetic makes a report of n events on eight threads. In a "mixed" one each Go
// span holds a native range with a name of its own, two launches, a kernel and a
// copy. In an "ids" one every event carries our payload, which costs most memory.
func synthetic(b *testing.B, shape string, n int) string {
	const payload = `printf('{"span":{"trace_id":"%016x%016x","span_id":"%016x","parent_span_id":"0000000000000000",` +
		`"sampled":1,"own_span":%d,"rangebridge":1}}', i / 50 + 1, (i / 50 + 1) * 2654435761, i + 1, `
	rows := nsighttest.Repeat
	const ranges, thread = "NVTX_EVENTS (start, end, eventType, globalTid, text, textId, jsonText)", "(1 << 24) + 1 + i % 8"
	const texts = "INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'void gemm<float, 128, 64>(float const*, float*)'), (3, 'step')"
	if shape == "ids" {
		return nsighttest.Write(b, texts, rows(n, ranges, "i * 100, i * 100 + 90, 59, "+thread+", NULL, 3, "+payload+"0)"))
	}
	return nsighttest.Write(b, texts,
		rows(n/6, ranges, "i * 100, i * 100 + 90, 59, "+thread+", NULL, 3, "+payload+"1)"),
		rows(n/6, ranges, "i * 100 + 1, i * 100 + 80, 59, "+thread+", 'aten::linear, op_id = ' || i, NULL, NULL"),
		rows(n/6, "CUPTI_ACTIVITY_KIND_RUNTIME", "i * 100 + 10, i * 100 + 20, "+thread+", 2 * i, 1"),
		rows(n/6, "CUPTI_ACTIVITY_KIND_RUNTIME", "i * 100 + 30, i * 100 + 40, "+thread+", 2 * i + 1, 1"),
		rows(n/6, "CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName)", "i * 100 + 500, i * 100 + 550, 1 << 24, 2 * i, 2"),
		rows(n-5*(n/6), "CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, correlationId, bytes)", "i * 100 + 560, i * 100 + 570, 1 << 24, 2 * i + 1, 4096"))
}

// BenchmarkImport runs the built command, so that its peak memory is its own.
func BenchmarkImport(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "rangebridge")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	receiver := &otlptest.Receiver{CountOnly: true}
	receiver.Start(b)
	for _, c := range []struct {
		shape, to string
		events    int
	}{{"mixed", "json", 500_000}, {"mixed", "json", 5_000_000}, {"mixed", "grpc", 5_000_000}, {"ids", "json", 5_000_000}} {
		b.Run(fmt.Sprintf("shape=%s/to=%s/events=%d", c.shape, c.to, c.events), func(b *testing.B) {
			args := []string{"import", synthetic(b, c.shape, c.events)}
			if c.to == "json" {
				args = append(args, "--output", "-")
			}
			var peakKB int64
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), binary, args...)
				cmd.Env = testtool.NewProcess(b, testtool.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.Address)).Env
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
				peakKB = max(peakKB, int64(usage.Maxrss)) //nolint:unconvert // 32 bits on some machines
			}
			b.ReportMetric(float64(b.N*c.events)/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(peakKB)*1024/1e6, "peak-MB")
		})
	}
}
