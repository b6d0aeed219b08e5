package request

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The text is for a terminal; the JSON has everything.
const (
	maxWorkLines  = 5
	maxMarkLines  = 20
	maxPauseLines = 3
	maxNameBytes  = 100
	maxIndent     = 40
)

// WriteText writes the answer for people, without its notes.
func (a *Answer) WriteText(w io.Writer) error {
	p := printer{bufio.NewWriter(w), a}
	if a.isTree {
		p.tree()
	} else {
		p.list()
	}
	return p.w.Flush()
}

type printer struct {
	w *bufio.Writer
	*Answer
}

// processColumn is left out when there is only one process.
func (p printer) processColumn(text string) string {
	if !p.severalProcesses {
		return ""
	}
	return fmt.Sprintf(" %8s", text)
}

// row is a line of a tree.
type row struct{ start, length, self, process, thread, gpu, title string }

func (p printer) row(r row, depth int) {
	fmt.Fprintf(p.w, "%12s %12s %12s%s %8s %10s  %s%s\n", r.start, r.length, r.self, p.processColumn(r.process), r.thread, r.gpu,
		strings.Repeat("  ", min(depth, maxIndent)), r.title)
}

func (p printer) tree() {
	// Where a trace has several top ranges, the program may have exported only some.
	top := p.Ranges[max(0, slices.IndexFunc(p.Ranges, func(n *Node) bool { return n.Sampled || n.holdsKept() }))]
	fmt.Fprintf(p.w, "Trace %s%s\n\n", cmp.Or(top.TraceID, "unknown"), whereabouts(top))
	p.row(row{"Start (ms)", "Length (ms)", "Self (ms)", "Process", "Thread", "GPU (ms)", "Range"}, 0)
	p.contents(&Node{Children: p.Ranges, Marks: p.Marks}, 0)
}

func (p printer) node(n, parent *Node, depth int, linked bool) {
	title := n.title()
	if linked {
		title = "→ " + title
	}
	if n.GoSpan {
		title += "  [" + n.SpanID + "]"
	}
	title += remark(n.Failed, "error") +
		remark(n.Kept && (linked || !parent.Kept), "kept") +
		remark(n.Serves > 0, fmt.Sprintf("serves %d", n.Serves)) +
		remark(linked, "linked, in trace "+n.TraceID) +
		cutRemarks(n) + pauseRemark(n) +
		remark(n.Asked, "the span asked for")
	p.row(row{n.ms(n.Start), n.ms(n.Duration), n.ms(n.Self), strconv.Itoa(n.Process), threadColumn(n.Thread), gpu(n.GPU), title}, depth)
	p.contents(n, depth+1)
}

// contents writes a range's device work, then its marks and children in order of time,
// and then what it links to.
func (p printer) contents(n *Node, depth int) {
	for _, work := range n.Work[:min(len(n.Work), maxWorkLines)] {
		p.row(row{gpu: ms(work.Total), title: fmt.Sprintf("· %d × %s", work.Count, show(work.Name))}, depth)
	}
	if more := len(n.Work) - maxWorkLines; more > 0 {
		p.row(row{title: fmt.Sprintf("· and %d more names", more)}, depth)
	}
	marks, children := n.Marks[:min(len(n.Marks), maxMarkLines)], p.foldPauses(n.Children, depth)
	for len(marks) > 0 || len(children) > 0 {
		if len(children) == 0 || len(marks) > 0 && marks[0].Time <= children[0].Start {
			p.row(row{start: ms(marks[0].Time), title: "◆ " + show(marks[0].Name)}, depth)
			marks = marks[1:]
		} else {
			p.node(children[0], n, depth, false)
			children = children[1:]
		}
	}
	if more := len(n.Marks) - maxMarkLines; more > 0 {
		p.row(row{title: fmt.Sprintf("◆ and %d more marks", more)}, depth)
	}
	for _, other := range n.Linked {
		p.node(other, n, depth, true)
	}
}

// foldPauses gives a long request's GC pauses one line, and returns the other ranges.
func (p printer) foldPauses(ranges []*Node, depth int) (others []*Node) {
	var total, longest time.Duration
	for _, n := range ranges {
		if n.Name == "GC pause" && len(n.Children) == 0 && !n.Asked {
			total, longest = total+n.Duration, max(longest, n.Duration)
		} else {
			others = append(others, n)
		}
	}
	pauses := len(ranges) - len(others)
	if pauses <= maxPauseLines {
		return ranges
	}
	p.row(row{length: ms(total), title: fmt.Sprintf("%d × GC pause, the longest %s ms", pauses, ms(longest))}, depth)
	return others
}

func (p printer) list() {
	what := "root ranges"
	if p.name != "" {
		what = "ranges named " + show(p.name)
	}
	fmt.Fprintf(p.w, "The slowest %d of %d %s\n\n", len(p.Ranges), p.Total, what)
	const format = "%12s %12s %12s %10s%s  %-32s  %s\n"
	fmt.Fprintf(p.w, format, "Length (ms)", "Start (ms)", "Self (ms)", "GPU (ms)", p.processColumn("Process"), "Trace", "Range")
	for _, n := range p.Ranges {
		title := n.title()
		if p.name != "" || n.TraceID == "" {
			title += "  [" + n.SpanID + "]"
		}
		title += remark(n.Errors == 1, "error") + remark(n.Errors > 1, fmt.Sprintf("%d errors", n.Errors)) + cutRemarks(n) + pauseRemark(n) + whereabouts(n)
		fmt.Fprintf(p.w, format, n.ms(n.Duration), n.ms(n.Start), n.ms(n.Self), gpu(n.GPU), p.processColumn(strconv.Itoa(n.Process)), cmp.Or(n.TraceID, "-"), title)
	}
}

// remark returns text in brackets if it holds, or else "".
func remark(holds bool, text string) string {
	if !holds {
		return ""
	}
	return "  (" + text + ")"
}

// cutRemarks says at which ends the capture or a shutdown cut a range short.
func cutRemarks(n *Node) string {
	return remark(n.BeganEarlier, "began before the capture") +
		remark(n.LengthUnknown, "length unknown, last seen at "+ms(n.LastSeen)+" ms") +
		remark(n.Unclosed && !n.Cut, "unclosed when recorded") + remark(n.Cut, "unclosed at shutdown, so it ran longer")
}

// title is the range's name, after its service if it has one.
func (n *Node) title() string {
	if n.Service == "" {
		return show(n.Name)
	}
	return show(n.Service) + ": " + show(n.Name)
}

// ms shows one of the range's own times.
func (n *Node) ms(d time.Duration) string {
	if n.LengthUnknown {
		return "?"
	}
	return ms(d)
}

func pauseRemark(n *Node) string { return remark(n.Paused > 0, "GC paused "+ms(n.Paused)+" ms") }

// threadColumn shows "-" for a timeline's ranges, which have none.
func threadColumn(id int) string {
	if id == 0 {
		return "-"
	}
	return strconv.Itoa(id)
}

// whereabouts says whether the collector has a range's trace, and where.
func whereabouts(n *Node) string {
	kept := remark(n.holdsKept(), "kept")
	if n.URL != "" {
		return kept + "  " + names.Printable(n.URL)
	}
	return remark(n.Sampled, "sampled") + kept
}

func show(name string) string { return names.Abridge(name, maxNameBytes) }

func ms(d time.Duration) string { return fmt.Sprintf("%.3f", float64(d)/float64(time.Millisecond)) }

func gpu(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return ms(d)
}
