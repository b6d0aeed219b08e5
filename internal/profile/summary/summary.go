// Package summary writes a profile as a table of times.
package summary

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Version is the version of the layout, which the first line gives.
const Version = 1

const (
	// Longer names push their own row out of line, and not the whole table.
	maxNameWidth = 60
	maxIndent    = 24
	maxKernels   = 10
	// maxLabelBytes cuts the name of a kernel or a block, which ends its line.
	maxLabelBytes = 120
)

// Options shapes the table.
type Options struct {
	// SortKey is one of [SortKeys], or "" for total.
	SortKey string
	// Tree puts children under their parents.
	Tree bool
	// EachName keeps a guard's formatted names apart.
	EachName bool
}

// Write writes the summary. A window's has one empty line, and after it only the
// table: programs count on that.
func Write(to io.Writer, c *profile.Profile, o Options) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "rangebridge summary, version %d\n", Version)
	fmt.Fprintf(w, "Window: %.3f ms", ms(c.Length))
	if !c.Began.IsZero() {
		fmt.Fprintf(w, " from %s", c.Began.UTC().Format(time.RFC3339))
	}
	fmt.Fprintln(w)
	writeSteps(w, c.Steps)
	writePauses(w, addPauses(c.Pauses), c.Length)
	writeMemory(w, c.MemoryUse())
	for _, note := range c.Notes {
		fmt.Fprintf(w, "Note: %s\n", names.Printable(note))
	}
	if len(c.Ranges) > 0 {
		fmt.Fprintf(w, "Times are in ms, sorted by %s. Ratio is a share of the outermost ranges' time.\n\n", cmp.Or(o.SortKey, "total"))
		writeTable(w, Rows(c, o), len(c.Device) > 0)
	}
	writeKernels(w, addKernels(c.Device))
	return w.Flush()
}

func writeSteps(w *bufio.Writer, steps []profile.Step) {
	if len(steps) == 0 {
		return
	}
	var total, most time.Duration
	least := steps[0].End - steps[0].Start
	for _, s := range steps {
		d := s.End - s.Start
		total, least, most = total+d, min(least, d), max(most, d)
	}
	n := float64(len(steps))
	fmt.Fprintf(w, "Steps %d to %d: %.3f ms each (min %.3f, max %.3f), %.2f steps/s\n",
		steps[0].Number, steps[len(steps)-1].Number, ms(total)/n, ms(least), ms(most), n/max(total, 1).Seconds())
}

func writePauses(w *bufio.Writer, t *pauseTotals, window time.Duration) {
	if t == nil {
		return
	}
	fmt.Fprintf(w, "GC pauses: %d, %.3f ms in all (%.2f%% of the window), the longest %.3f ms at %.3f ms\n",
		t.Count, ms(t.Total), percent(t.Total, window), ms(t.Longest), ms(t.LongestAt))
}

func writeMemory(w *bufio.Writer, m *profile.MemoryUse) {
	if m == nil {
		return
	}
	fmt.Fprintf(w, "Memory: peak %s at %.3f ms, %s not freed\n", size(m.Peak), ms(m.PeakAt), size(m.Unfreed))
	tenths := make([]string, len(m.Tenths))
	for i, bytes := range m.Tenths {
		tenths[i] = fmt.Sprintf("%.0f%%", m.Percent(bytes))
	}
	fmt.Fprintf(w, "Memory in each tenth of the window, against the peak: %s\n", strings.Join(tenths, " "))
	const holder = "Memory at the peak: %5.1f%% %9s  %s\n"
	for _, h := range m.Holders {
		fmt.Fprintf(w, holder, m.Percent(h.Bytes), size(h.Bytes), label(h.Name))
	}
	if rest := m.Others(); rest > 0 {
		fmt.Fprintf(w, holder, m.Percent(rest), size(rest), "(other names)")
	}
}

// writeTable adds any new column at the end, where it moves none that programs read.
func writeTable(w *bufio.Writer, rows []Row, gpu bool) {
	title := func(r *Row) string { return strings.Repeat("  ", min(r.Depth, maxIndent)) + names.Printable(r.Name) }
	width := len("Event")
	for i := range rows {
		width = min(maxNameWidth, max(width, utf8.RuneCountInString(title(&rows[i]))))
	}

	fmt.Fprintf(w, "%-*s %8s %11s %11s %9s %9s %9s %7s", width, "Event", "Calls", "Total", "Self", "Min", "Max", "Ave", "Ratio")
	if gpu {
		fmt.Fprintf(w, " %11s", "GPU")
	}
	fmt.Fprintf(w, " %9s %9s  %s\n", "P50", "P99", "Slowest")
	for i := range rows {
		r := &rows[i]
		fmt.Fprintf(w, "%-*s %8d %11.3f %11.3f %9.3f %9.3f %9.3f %6.1f%%", width, title(r), r.Calls,
			ms(r.Total), ms(r.Self), ms(r.Min), ms(r.Max), ms(r.Mean), 100*r.Ratio)
		if gpu {
			fmt.Fprintf(w, " %11.3f", ms(r.GPU))
		}
		fmt.Fprintf(w, " %9.3f %9.3f  %s\n", ms(r.P50), ms(r.P99), cmp.Or(r.slowestTraceID(), "-"))
	}
}

// slowestTraceID returns "" if the slowest call had no trace.
func (r *Row) slowestTraceID() string {
	if r.SlowestTrace == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(r.SlowestTrace[:])
}

func writeKernels(w *bufio.Writer, kernels []kernel) {
	if len(kernels) == 0 {
		return
	}
	var total time.Duration
	for _, k := range kernels {
		total += k.Total
	}
	top := kernels[:min(len(kernels), maxKernels)]
	fmt.Fprintf(w, "\nGPU time: %.3f ms. The top %d of %d kernels and copies:\n\n", ms(total), len(top), len(kernels))
	fmt.Fprintf(w, "%8s %11s %9s %7s  %s\n", "Calls", "Total", "Ave", "Share", "Name")
	for _, k := range top {
		fmt.Fprintf(w, "%8d %11.3f %9.3f %6.1f%%  %s\n", k.Calls, ms(k.Total), ms(k.Total)/float64(k.Calls), percent(k.Total, total), label(k.Name))
	}
}

func label(name string) string { return names.Abridge(name, maxLabelBytes) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func percent(part, whole time.Duration) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
