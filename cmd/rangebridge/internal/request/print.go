package request

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The text is for a terminal; the JSON has everything.
const (
	maxWorkLines = 5
	maxNameBytes = 100
	maxIndent    = 40
)

// PrintTree writes a request for people.
func PrintTree(to io.Writer, tops []*Node) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "Trace %s%s\n\n", tops[0].TraceID, whereabouts(tops[0]))
	fmt.Fprintf(w, "%12s %12s %8s %10s  %s\n", "Start (ms)", "Length (ms)", "Thread", "GPU (ms)", "Range")
	for _, n := range tops {
		printNode(w, n, 0, false)
	}
	return w.Flush()
}

func printNode(w *bufio.Writer, n *Node, depth int, linked bool) {
	indent := strings.Repeat("  ", min(depth, maxIndent))
	title := show(n.Name)
	if linked {
		title = "→ " + title
	}
	if n.GoSpan {
		title += "  [" + n.SpanID + "]"
	}
	for _, note := range []struct {
		holds bool
		text  string
	}{
		{n.Serves > 0, fmt.Sprintf("serves %d", n.Serves)},
		{linked, "linked, in trace " + n.TraceID},
		{n.Unclosed, "never closed"},
		{n.Asked, "the span asked for"},
	} {
		if note.holds {
			title += "  (" + note.text + ")"
		}
	}
	fmt.Fprintf(w, "%12s %12s %8d %10s  %s%s\n", ms(n.Start), ms(n.Duration), n.Thread, gpu(n.GPU), indent, title)

	for i, work := range n.Work {
		if i == maxWorkLines {
			fmt.Fprintf(w, "%45s  %s  · and %d more names\n", "", indent, len(n.Work)-i)
			break
		}
		fmt.Fprintf(w, "%45s  %s  · %d × %s\n", ms(work.Total), indent, work.Count, show(work.Name))
	}
	for _, child := range n.Children {
		printNode(w, child, depth+1, false)
	}
	for _, other := range n.Linked {
		printNode(w, other, depth+1, true)
	}
}

// PrintList writes the slowest ranges for people. of is how many there are in all.
func PrintList(to io.Writer, slowest []*Node, of int) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "The slowest %d of %d root ranges\n\n", len(slowest), of)
	fmt.Fprintf(w, "%12s %12s %10s  %-32s  %s\n", "Length (ms)", "Start (ms)", "GPU (ms)", "Trace", "Range")
	for _, n := range slowest {
		fmt.Fprintf(w, "%12s %12s %10s  %s  %s%s\n", ms(n.Duration), ms(n.Start), gpu(n.GPU), n.TraceID, show(n.Name), whereabouts(n))
	}
	return w.Flush()
}

func whereabouts(n *Node) string {
	switch {
	case n.URL != "":
		return "  " + names.Printable(n.URL)
	case n.Sampled:
		return "  (sampled)"
	default:
		return ""
	}
}

func show(name string) string {
	if len(name) > maxNameBytes {
		name = names.Prefix(name, maxNameBytes) + "…"
	}
	return names.Printable(name)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.3f", float64(d)/float64(time.Millisecond)) }

func gpu(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return ms(d)
}
