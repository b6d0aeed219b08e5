package testtool

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Event is one call that a tool received, or a pair of them that make a range.
type Event struct {
	// Call is push, start, mark, count, domain, string, thread, pause or resume.
	Call         string
	Domain, Name string
	ID           uint64
	// Fields holds the payload or metadata, and the attributes.
	Fields            map[string]string
	Thread, EndThread int
	// End is 0 for a range that was never closed.
	Start, End time.Duration
	// Parent is the range that was open on the thread, for a push or a mark.
	Parent *Event
}

// Log is what one tool received, in order.
type Log struct {
	Events []*Event
	// Faults lists the calls that a real tool would have misread.
	Faults []string

	stacks map[int]*Event
	byID   map[uint64]*Event
}

// Calls returns the events of the given calls.
func (l *Log) Calls(calls ...string) []*Event {
	return slices.DeleteFunc(slices.Clone(l.Events), func(e *Event) bool { return !slices.Contains(calls, e.Call) })
}

// Ranges returns the ranges of both kinds. An ITT mark is a range too.
func (l *Log) Ranges() []*Event { return l.Calls("push", "start") }

// Named returns the ranges, marks and counter values of that name.
func (l *Log) Named(name string) []*Event {
	return slices.DeleteFunc(l.Calls("push", "start", "mark", "count"), func(e *Event) bool { return e.Name != name })
}

// One returns the only range, mark or counter value of that name.
func (l *Log) One(t testing.TB, name string) *Event {
	t.Helper()
	found := l.Named(name)
	if len(found) != 1 {
		t.Fatalf("%d events are named %q, want 1; the ranges are %.500s", len(found), name, l.Outline())
	}
	return found[0]
}

// Outline lists the ranges in order: "a a/b ~c" is b pushed inside a, then c started.
func (l *Log) Outline() string {
	var paths []string
	for _, e := range l.Ranges() {
		path := e.Name
		if e.Call == "start" {
			path = "~" + path
		}
		for p := e.Parent; p != nil; p = p.Parent {
			path = p.Name + "/" + path
		}
		paths = append(paths, path)
	}
	return strings.Join(paths, " ")
}

// WantBalanced checks that there are ranges, and that each was closed by a call that fits it.
func (l *Log) WantBalanced(t testing.TB) {
	t.Helper()
	faults := slices.Clone(l.Faults)
	if len(l.Ranges()) == 0 {
		faults = append(faults, "the tool got no range; was it loaded?")
	}
	for _, e := range l.Ranges() {
		if e.End == 0 {
			faults = append(faults, fmt.Sprintf("%s %q was never closed", e.Call, e.Name))
		}
	}
	if len(faults) > 0 {
		t.Errorf("%d faults, first %q", len(faults), faults[:min(5, len(faults))])
	}
}

// WantOutline checks the [Log.Outline], and that the log is balanced.
func (l *Log) WantOutline(t testing.TB, want string) {
	t.Helper()
	l.WantBalanced(t)
	if got := l.Outline(); got != want {
		t.Errorf("ranges are\n%q, want\n%q", got, want)
	}
}

func readLog(t testing.TB, path string) *Log {
	t.Helper()
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	l := &Log{stacks: map[int]*Event{}, byID: map[uint64]*Event{}}
	for line := range strings.Lines(string(text)) {
		if e, ok := parseLine(line); ok {
			l.add(e)
		} else {
			l.Faults = append(l.Faults, "a cut line: "+line)
		}
	}
	return l
}

func parseLine(line string) (*Event, bool) {
	line, whole := strings.CutSuffix(line, "\n")
	cols := strings.Split(line, "\t")
	if !whole || len(cols) != 7 {
		return nil, false
	}
	number := func(i int) uint64 { n, _ := strconv.ParseUint(cols[i], 10, 64); return n }
	text := func(i int) string { s, _ := url.PathUnescape(cols[i]); return s }
	e := &Event{
		Call: cols[0], Thread: int(number(1)), Start: time.Duration(number(2)), ID: number(3),
		Domain: text(4), Name: text(5), Fields: map[string]string{},
	}
	// A name comes last, and may hold anything.
	words, name, named := strings.Cut(" "+text(6), " name=")
	if named {
		e.Fields["name"] = name
	}
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		e.Fields[key] = value
	}
	return e, true
}

func (l *Log) add(e *Event) {
	top := l.stacks[e.Thread]
	switch e.Call {
	case "pop":
		if l.close(top, e) {
			l.stacks[e.Thread] = top.Parent
		}
		return
	case "end":
		l.close(l.byID[e.ID], e)
		return
	case "metadata":
		if e.ID != 0 {
			top = l.byID[e.ID]
		}
		if l.fits(top, e) {
			maps.Copy(top.Fields, e.Fields)
		}
		return
	case "push":
		e.Parent, l.stacks[e.Thread], l.byID[e.ID] = top, e, e
	case "start":
		l.byID[e.ID] = e
	case "mark":
		e.Parent = top
	}
	l.Events = append(l.Events, e)
}

func (l *Log) fits(open, e *Event) bool {
	if open == nil || open.End != 0 || open.Domain != e.Domain {
		l.Faults = append(l.Faults, fmt.Sprintf("%s in domain %q has no open range", e.Call, e.Domain))
		return false
	}
	return true
}

func (l *Log) close(open, e *Event) bool {
	if !l.fits(open, e) {
		return false
	}
	open.End, open.EndThread = e.Start, e.Thread
	return true
}
