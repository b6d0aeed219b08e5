package profiler

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/profile/summary"
)

// Row is one row of the summary: all the calls of one guard or name.
type Row struct {
	Name string
	// Depth is 0 unless the detail is [OpDetail] or [AllOpDetail]. A row's parent is
	// then the nearest earlier row of less depth.
	Depth int
	Calls int
	// Total is the sum of the calls' lengths, and Self the part that no child covers.
	Total, Self    time.Duration
	Min, Max, Mean time.Duration
	// P50 and P99 are exact: the least length that this share of the calls do not exceed.
	P50, P99 time.Duration
	// GPU is the time given to [TimeDevice] in the calls and their children.
	GPU time.Duration
	// Ratio is Total as a share of the outermost ranges' time, where 1 is all of it.
	Ratio float64
	// SlowestTrace is the trace of the longest call. It is not valid if that had none.
	SlowestTrace trace.TraceID
}

// Rows returns the rows of the summary, grouped and ordered as [WithSummary] says.
// Each call works them out again, and the caller may change the result.
func (p *Profile) Rows() []Row {
	var rows []Row
	for _, r := range summary.Rows(p.capture, p.table) {
		rows = append(rows, Row{
			Name: r.Name, Depth: r.Depth, Calls: r.Calls, Total: r.Total, Self: r.Self, Min: r.Min, Max: r.Max, Mean: r.Mean,
			P50: r.P50, P99: r.P99, GPU: r.GPU, Ratio: r.Ratio, SlowestTrace: r.SlowestTrace,
		})
	}
	return rows
}
