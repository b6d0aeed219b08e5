package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// transcript is a list of calls, as words.
type transcript struct {
	mu    sync.Mutex
	words []string
}

func (tr *transcript) add(format string, args ...any) int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.words = append(tr.words, fmt.Sprintf(format, args...))
	return len(tr.words)
}

func (tr *transcript) want(t *testing.T, want string) {
	t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if got := strings.Join(tr.words, " "); got != want {
		t.Errorf("the calls are\n%q, want\n%q", got, want)
	}
}

// fakeTool writes "a(" for a push, ")" for a pop, "a[" for a start and "]" for an end.
type fakeTool struct{ transcript }

func (f *fakeTool) Push(e *Event) osthread.Undo {
	return osthread.Undo{Arg: uintptr(f.add("%s(", e.Label.Text))}
}

func (f *fakeTool) Start(e *Event) Handle {
	return Handle{ID: uint64(f.add("%s[", e.Label.Text))}
}

func (f *fakeTool) Pop(osthread.Undo)            { f.add(")") }
func (f *fakeTool) End(Handle)                   { f.add("]") }
func (f *fakeTool) Mark(m *Mark)                 { f.add("%s!", m.Label.Text) }
func (f *fakeTool) Flush(context.Context, *Mark) { f.add("flush") }
func (*fakeTool) Count(*Counter, int64)          {}
func (*fakeTool) NameThread(string)              {}
func (*fakeTool) OpenWindow(*Event) func()       { return func() {} }

func withTool(t *testing.T, b Budget) (*Engine, *fakeTool) {
	t.Helper()
	if osthread.Self() == 0 {
		t.Skip("this build cannot pin")
	}
	e, tool := New(func() Budget { return b }), &fakeTool{}
	e.Register("fake", func(Slot) (Native, error) { return tool, nil })
	t.Cleanup(e.pins.endLeases) // the threads outlive the engine
	return e, tool
}

var roomy = Budget{Max: 8, Forced: 8}

// fakeObserver writes "parent>name" for each Begin, and "name." or "name!" for each End.
type fakeObserver struct {
	transcript
	refuses string // the name of a guard
}

func (o *fakeObserver) Enabled(s *Site) bool { return o.refuses == "" || s.Name != o.refuses }

func (o *fakeObserver) Begin(e *Event, parent State) State {
	above := ""
	if label, ok := parent.Holder.(*Label); ok {
		above = label.Text
	}
	o.add("%s>%s", above, e.Label.Text)
	return State{Holder: e.Label}
}

func (o *fakeObserver) End(s State, e *Event, outcome Outcome) {
	switch {
	case s.Holder != e.Label || outcome.End < e.Start:
		o.add("wrong")
	case outcome.Failed:
		o.add("%s!", e.Label.Text)
	default:
		o.add("%s.", e.Label.Text)
	}
}

func observed() (*Engine, *fakeObserver) {
	e, o := New(func() Budget { return roomy }), &fakeObserver{}
	e.Observe(o)
	return e, o
}

func begin(e *Engine, name string, site *Site, owner *Owner, parent *Range) *Range {
	site.Name = name
	r := &Range{Event: Event{Label: e.FixedLabel(e.Domain(""), name), Site: site, Owner: owner}}
	e.Begin(r, parent, nil)
	return r
}

func region(e *Engine, name string, in *Range) Region {
	return e.BeginRegion(context.Background(), e.FixedLabel(e.Domain(""), name), &Site{Name: name, Pin: true}, in, &payload.IDs{}, nil)
}

func elsewhere(fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	<-done
}
