//go:build integration

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRunAddsToTheFileInSOT_OUTPUT(t *testing.T) {
	program, file := producer(t), filepath.Join(t.TempDir(), "spans.jsonl")
	env := []string{"SOT_OUTPUT=" + file, "SOT_SHUTDOWN_TIMEOUT=60s"}
	inFile := func() int { return len(otlptest.ReadJSON(t, bytes.NewReader(testtool.Must(os.ReadFile(file))))) }

	r := runSending(t, env, program, "calls")
	testtool.WantIn(t, r.output, `spans to "`+file)
	testtool.Want(t, "spans in the file", inFile(), r.sent)

	collector := &otlptest.Receiver{CountOnly: true}
	collector.Start(t)
	both := runSending(t, append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.Address), program, "calls")
	testtool.WantIn(t, both.output, collector.Address, "as well; 0 did not")
	testtool.Want(t, "spans that the collector took", both.sent, r.sent)
	testtool.Want(t, "spans in the file, with a collector", inFile(), 2*r.sent)

	wantEveryCall(t, runToFile(t, env, program, "calls"))
	testtool.Want(t, "spans in the file, after --output", inFile(), 2*r.sent)

	sh(t, ".", []string{"SOT_OUTPUT=/dev/fd/7"}, "sh", "-c", `exec "$@" 7>>"$0"`, file, build(t, "cmd/rangebridge"), "run", program, "calls")
	testtool.Want(t, "spans in the file, through a descriptor", inFile(), 3*r.sent)
}
