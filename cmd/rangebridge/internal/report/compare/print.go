package compare

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// jsonVersion is the version of the JSON that diff writes.
const jsonVersion = 1

// maxNameBytes cuts a name in the text. The JSON has it whole.
const maxNameBytes = 60

// WriteJSON writes the result for scripts, in the form that docs/formats.md describes.
func (r *Result) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Version int `json:"version"`
		*Result
	}{jsonVersion, r})
}

// WriteText writes the result for people: the names, and then the totals.
func (r *Result) WriteText(to io.Writer) error {
	w := bufio.NewWriter(to)
	for _, note := range r.Notes {
		fmt.Fprintf(w, "Note: %s\n", names.Printable(note))
	}
	fmt.Fprint(w, "Self time in ms for each request or step. ~ is within the noise.\n\n")
	writeTable(w, r.Rows, "Name", "Per", func(row *Row) string { return show(row.Per) })
	if len(r.Totals) > 0 {
		fmt.Fprintln(w)
		writeTable(w, r.Totals, "In all", "Count", func(row *Row) string { return fmt.Sprintf("%d → %d", row.oldUnits, row.newUnits) })
	}
	return w.Flush()
}

// writeTable has one column before the verdict that differs between the tables.
func writeTable(w *bufio.Writer, rows []*Row, title, extraTitle string, extra func(*Row) string) {
	width, extraWidth := len(title), len(extraTitle)
	for _, row := range rows {
		width, extraWidth = max(width, utf8.RuneCountInString(row.title())), max(extraWidth, utf8.RuneCountInString(extra(row)))
	}
	const format = "%-*s %11s %11s %11s %9s  %-*s  %s\n"
	fmt.Fprintf(w, format, width, title, "Old", "New", "Change", "Relative", extraWidth, extraTitle, "Verdict")
	for _, row := range rows {
		fmt.Fprintf(w, format, width, row.title(), ms("%.4f", row.Old), ms("%.4f", row.New), ms("%+.4f", row.Change), row.percent(),
			extraWidth, extra(row), row.remarks())
	}
}

func (r *Row) title() string {
	if r.Measure == gpuTime {
		return show(r.Name) + " (GPU)"
	}
	return show(r.Name)
}

func (r *Row) percent() string {
	if r.Relative == nil {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", 100**r.Relative)
}

func (r *Row) remarks() string {
	if r.Verdict == Noise {
		return "~"
	}
	text := string(r.Verdict)
	if r.WaitsFor != "" {
		text += ", probably waiting for " + show(r.WaitsFor)
	}
	if fewer, more := min(r.OldCalls, r.NewCalls), max(r.OldCalls, r.NewCalls); fewer > 0 && more > 1.1*fewer {
		text += fmt.Sprintf(", calls %.4g → %.4g", r.OldCalls, r.NewCalls)
	}
	return text
}

func show(name string) string { return names.AbridgeMiddle(name, maxNameBytes) }

func ms(format string, ns int64) string {
	return fmt.Sprintf(format, float64(ns)/float64(time.Millisecond))
}
