package summary

import (
	"encoding/json"
	"io"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// jsonVersion is the version of what [WriteJSON] writes.
const jsonVersion = 1

type jsonRow struct {
	Name         string        `json:"name"`
	Depth        int           `json:"depth"`
	Calls        int           `json:"calls"`
	Total        time.Duration `json:"total_ns"`
	Self         time.Duration `json:"self_ns"`
	Min          time.Duration `json:"min_ns"`
	Max          time.Duration `json:"max_ns"`
	Mean         time.Duration `json:"mean_ns"`
	P50          time.Duration `json:"p50_ns"`
	P99          time.Duration `json:"p99_ns"`
	GPU          time.Duration `json:"gpu_ns"`
	Ratio        float64       `json:"ratio"`
	SlowestTrace string        `json:"slowest_trace_id,omitempty"`
}

// WriteJSON writes the summary for scripts, in the form that docs/formats.md describes.
func WriteJSON(w io.Writer, c *profile.Profile, o Options) error {
	rows := []jsonRow{}
	for _, r := range Rows(c, o) {
		rows = append(rows, jsonRow{r.Name, r.Depth, r.Calls, r.Total, r.Self, r.Min, r.Max, r.Mean, r.P50, r.P99, r.GPU, r.Ratio, r.slowestTraceID()})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Version int                `json:"version"`
		Rows    []jsonRow          `json:"rows"`
		Began   time.Time          `json:"began,omitzero"`
		Length  time.Duration      `json:"length_ns"`
		Steps   int                `json:"steps,omitempty"`
		Pauses  *pauseTotals       `json:"gc_pauses,omitempty"`
		Memory  *profile.MemoryUse `json:"memory,omitempty"`
		Kernels []kernel           `json:"kernels,omitempty"`
		Notes   []string           `json:"notes,omitempty"`
	}{jsonVersion, rows, c.Began.UTC(), c.Length, len(c.Steps), addPauses(c.Pauses), c.MemoryUse(), addKernels(c.Device), c.Notes})
}
