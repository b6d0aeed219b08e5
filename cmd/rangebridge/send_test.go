package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// manyTraces is a report of n native ranges, each of which starts a trace.
func manyTraces(t *testing.T, n int) string {
	return nsighttest.Write(t, nsighttest.Repeat(n, "NVTX_EVENTS (start, end, eventType, globalTid, text)", "10 * i + 1, 10 * i + 5, 59, 1, 'work'"))
}

// sendTo starts a receiver, and makes it the endpoint.
func sendTo(t *testing.T, r *otlptest.Receiver) {
	r.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+r.Address)
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", map[bool]string{false: "grpc", true: "http/protobuf"}[r.HTTP])
}

func TestImportGoesOnAfterAWarning(t *testing.T) {
	sendTo(t, &otlptest.Receiver{Remark: "this endpoint is deprecated"})
	_, stderr := invoke(t, 0, "import", manyTraces(t, 2500))
	testtool.WantIn(t, stderr, "Sent 2500 spans")
	testtool.Want(t, "warnings", strings.Count(stderr, "deprecated"), 1)
}

func TestImportIsNotFooledByAWebPage(t *testing.T) {
	sendTo(t, &otlptest.Receiver{HTTP: true, Intercept: func(*http.Request) http.HandlerFunc { return otlptest.WebPage }})
	_, stderr := invoke(t, 1, "import", manyTraces(t, 3))
	testtool.WantIn(t, stderr, "after sending 0 spans", "web page")
}

func TestImportWaitsOutARateLimit(t *testing.T) {
	var requests atomic.Int32
	r := &otlptest.Receiver{Answer: func(context.Context, int) (int, error) {
		n := requests.Add(1)
		if n == 2 || n == 4 {
			return 0, otlptest.RateLimit(0)
		}
		return 0, nil
	}}
	sendTo(t, r)
	_, stderr := invoke(t, 0, "import", manyTraces(t, 2500))
	testtool.WantIn(t, stderr, "Sent 2500 spans")
	testtool.Want(t, "spans and warnings", []int{r.Seen().Count, strings.Count(stderr, "limiting the rate")}, []int{2500, 1})
}

func TestImportSplitsARequestThatIsTooLarge(t *testing.T) {
	for _, overHTTP := range []bool{false, true} {
		r := &otlptest.Receiver{HTTP: overHTTP, MaxRequest: 30_000}
		sendTo(t, r)
		invoke(t, 0, "import", manyTraces(t, 1500))
		testtool.Want(t, "spans", r.Seen().Count, 1500)
	}
}

func TestImportCountsWhatArrived(t *testing.T) {
	report := manyTraces(t, 2500)
	r := &otlptest.Receiver{Answer: func(context.Context, int) (int, error) { return 7, nil }}
	sendTo(t, r)
	_, stderr := invoke(t, 1, "import", report)
	testtool.WantIn(t, stderr, "Sent 2479 spans", "21 spans did not arrive", "too large a trace")
	testtool.Want(t, "spans", r.Seen().Count, 2479)

	var requests atomic.Int32
	r = &otlptest.Receiver{Answer: func(context.Context, int) (int, error) {
		if requests.Add(1) > 1 {
			return 0, status.Error(codes.PermissionDenied, "no more")
		}
		return 7, nil
	}}
	sendTo(t, r)
	_, stderr = invoke(t, 1, "import", report)
	testtool.WantIn(t, stderr, "stopped after sending 993 spans", "no more", "7 spans did not arrive")
}

func TestImportKeepsToItsRate(t *testing.T) {
	const rate, spans = 1000, 400
	var arrived atomic.Int64
	start := time.Now()
	r := &otlptest.Receiver{Answer: func(_ context.Context, n int) (int, error) {
		// One request, a tenth of a second's worth, may be ahead.
		total, allowed := arrived.Add(int64(n)), (time.Since(start).Seconds()+0.1)*rate
		if float64(total) > allowed {
			t.Errorf("%d spans had arrived when %.0f were allowed", total, allowed)
		}
		return 0, nil
	}}
	sendTo(t, r)
	invoke(t, 0, "import", "--rate", fmt.Sprint(rate), manyTraces(t, spans))
	testtool.Want(t, "spans", r.Seen().Count, spans)
	invoke(t, 2, "import", "--rate", "-1", "report")
}

func TestImportWarnsOfTemposLimits(t *testing.T) {
	testtool.Slow(t)
	sendTo(t, &otlptest.Receiver{CountOnly: true})
	now := time.Now().Add(time.Hour).Format(time.RFC3339) // so that a slow run is not old
	_, stderr := invoke(t, 0, "import", manyTraces(t, 10_001))
	testtool.WantIn(t, stderr, "over 10000 traces", "--rate 500", "over 2 minutes old")
	if _, stderr = invoke(t, 0, "import", "--start-time", now, manyTraces(t, 10_000)); strings.Contains(stderr, "Tempo") {
		t.Errorf("within the limits it says:\n%s", stderr)
	}
	_, stderr = invoke(t, 0, "import", nsighttest.Write(t, goThread.Push("guard", 0, 1000, requestA),
		nsighttest.Repeat(1300, "NVTX_EVENTS (start, end, eventType, globalTid, text)",
			fmt.Sprintf("10 * i + 1, 10 * i + 5, 59, %d, hex(zeroblob(2000))", goThread.GlobalID()))))
	testtool.WantIn(t, stderr, fmt.Sprintf("trace %032x is about to pass 5 MB", 0xa), "--max-spans")
}

func TestImportedSpansNameTheHostThatWasProfiled(t *testing.T) {
	const named = "CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'CpuCores' AS name, '8' AS value UNION ALL SELECT 'Hostname', 'gpu-7'"
	for _, c := range []struct{ table, variable, host, ip string }{
		{named, "", "gpu-7", "gpu-7"},
		{"", "", "unknown", "unknown"},
		{named, "host.name=mine", "mine", "mine"},
		{named, "host.name=,ip=10.0.0.7", "gpu-7", "10.0.0.7"},
	} {
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", c.variable)
		got, _ := invoke(t, 0, "import", "-o", "-", served(t, c.table))
		testtool.WantIn(t, got, `{"key":"host.name","value":{"stringValue":"`+c.host+`"}},{"key":"ip","value":{"stringValue":"`+c.ip+`"}}`)
	}
}
