package importer

import (
	"fmt"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestTheSuggestedRateKeepsLiveTracesWithinTheLimit(t *testing.T) {
	testtool.Slow(t)
	const spansInTrace = 3
	path := nsighttest.Write(t, nsighttest.Repeat(11_000*spansInTrace, "NVTX_EVENTS (start, end, eventType, globalTid, text)",
		fmt.Sprintf("i / %d * 100 + i %% %[1]d + 1, i / %[1]d * 100 + 90, 59, 1, 'work'", spansInTrace)))
	r := testtool.Must(nsight.Open(t.Context(), path, func(string, int, int) {}))
	defer r.Close()
	plan, now := NewPlan(r, Filter{MaxSpans: outbox.DefaultMaxSpans}), time.Unix(0, nsighttest.Epoch)
	rate := plan.rateForLiveTraces()
	if live := rate * tempoIdleSeconds / spansInTrace; live > tempoLiveTraces || live < tempoLiveTraces/3 {
		t.Errorf("at %d spans a second, %d traces are live", rate, live)
	}
	testtool.Want(t, "warnings at that rate, and above it", []int{len(plan.TempoWarnings(rate, now)), len(plan.TempoWarnings(rate+1, now))}, []int{0, 1})
}
