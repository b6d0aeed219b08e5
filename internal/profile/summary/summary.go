// Package summary writes a profile as a table of times.
package summary

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Version is the version of the layout, which the first line gives.
const Version = 1

const (
	// Longer names push their own row out of line, and not the whole table.
	maxNameWidth = 60
	maxIndent    = 24
)

// Options shapes the table.
type Options struct {
	// SortKey is calls, max, min, ave or total, which "" also means.
	SortKey string
	// Tree puts children under their parents.
	Tree bool
	// EachName keeps a guard's formatted names apart.
	EachName bool
}

// Write writes the summary.
func Write(to io.Writer, c *profile.Profile, o Options) error {
	w := bufio.NewWriter(to)
	o.SortKey = cmp.Or(o.SortKey, "total")
	fmt.Fprintf(w, "rangebridge summary, version %d\n", Version)
	fmt.Fprintf(w, "Window: %.3f ms from %s\n", ms(c.Length), c.Began.UTC().Format(time.RFC3339))
	writeSteps(w, c.Steps)
	for _, note := range c.Notes {
		fmt.Fprintf(w, "Note: %s\n", names.Printable(note))
	}
	if len(c.Ranges) > 0 {
		fmt.Fprintf(w, "Times are in ms, sorted by %s. Ratio is a share of the outermost ranges' time.\n\n", o.SortKey)
		writeTable(w, tally(c, o), o.SortKey, len(c.Device) > 0)
	}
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

func writeTable(w *bufio.Writer, root *row, key string, gpu bool) {
	title := func(r *row, depth int) string {
		return strings.Repeat("  ", min(depth, maxIndent)) + names.Printable(r.name)
	}
	width := len("Event")
	root.walk(key, 0, func(r *row, depth int) {
		width = min(maxNameWidth, max(width, utf8.RuneCountInString(title(r, depth))))
	})

	fmt.Fprintf(w, "%-*s %8s %11s %11s %9s %9s %9s %7s", width, "Event", "Calls", "Total", "Self", "Min", "Max", "Ave", "Ratio")
	if gpu {
		fmt.Fprintf(w, " %11s", "GPU")
	}
	fmt.Fprintln(w)
	root.walk(key, 0, func(r *row, depth int) {
		fmt.Fprintf(w, "%-*s %8d %11.3f %11.3f %9.3f %9.3f %9.3f %6.1f%%", width, title(r, depth), r.calls,
			ms(r.total), ms(r.self), ms(r.min), ms(r.max), ms(r.mean()), 100*float64(r.total)/float64(max(root.total, 1)))
		if gpu {
			fmt.Fprintf(w, " %11.3f", ms(r.gpu))
		}
		fmt.Fprintln(w)
	})
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
