package request

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var (
	thread = nsighttest.Thread{PID: 1, TID: 1}
	root   = nsighttest.IDs{Trace: 0xa, Span: 1}
)

// treeOf returns the tree of root's trace.
func treeOf(t *testing.T, statements ...string) *Answer {
	r := testtool.Must(nsight.Open(t.Context(), nsighttest.Write(t, statements...), func(string, int, int) {}))
	defer r.Close()
	return testtool.Must(Tree(t.Context(), r, nsight.ID{15: 0xa}))
}

func TestSelfTimeIsWhatNoChildCovers(t *testing.T) {
	testtool.Check(t, 40, func(random *rand.Rand) {
		const length = 100
		covered, span := map[int]bool{}, root.Span
		children := testtool.Several(random, 6, func() string {
			start := 1 + random.IntN(length+20) // a child may outlast its parent, or begin after it
			end := start + random.IntN(40)
			for at := start; at < min(end, length); at++ {
				covered[at] = true
			}
			span++
			return thread.StartEnd("child", start, end, nsighttest.IDs{Trace: 0xa, Span: span, Parent: root.Span})
		})
		got := treeOf(t, append(children, thread.StartEnd("parent", 0, length, root))...).Ranges[0].Self
		testtool.Want(t, "self time", got, time.Duration(length-len(covered))*time.Microsecond)
	})
}

func TestTheTextIsCappedAndTheJSONIsNot(t *testing.T) {
	statements := []string{thread.Push("guard", 0, 1000, root)}
	for i := range maxMarkLines + 3 {
		statements = append(statements, thread.Mark("tick", 1+i, root))
	}
	for i := range maxWorkLines + 2 {
		statements = append(statements, thread.Kernel(strings.Repeat("k", 1+i), 100+2*i, 500, 510))
	}
	answer := treeOf(t, statements...)
	var text, json strings.Builder
	if answer.WriteText(&text) != nil || answer.WriteJSON(&json) != nil {
		t.Fatal("writing failed")
	}
	testtool.WantIn(t, text.String(), "◆ and 3 more marks", "· and 2 more names")
	testtool.Want(t, "marks", []int{strings.Count(text.String(), "tick"), strings.Count(json.String(), "tick")}, []int{maxMarkLines, maxMarkLines + 3})
}

func TestParentsThatMakeALoopAreShownOnce(t *testing.T) {
	answer := treeOf(t, thread.StartEnd("one", 0, 10, nsighttest.IDs{Trace: 0xa, Span: 1, Parent: 2}),
		thread.StartEnd("two", 1, 9, nsighttest.IDs{Trace: 0xa, Span: 2, Parent: 1}))
	testtool.Want(t, "top ranges and depth", []int{len(answer.Ranges), depth(answer.Ranges)}, []int{1, 2})
}
