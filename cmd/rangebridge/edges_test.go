package main

import (
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestARangeThatShutdownClosedIsUnclosed(t *testing.T) {
	root, child := ids{Trace: 0xa, Span: 0xa1, Unsampled: true}, ids{Trace: 0xa, Span: 0xa2, Parent: 0xa1, Unsampled: true}
	report := nsighttest.Write(t, goThread.StartEnd("request", 100, 400, root), goThread.Cut(399, root),
		helper.Push("forward", 200, 900, child), helper.Mark("cut", 300, child))
	tree := found(t, report, "a")
	top, below := tree[0], tree[0].Children[0]
	testtool.Want(t, "unclosed", []bool{top.Unclosed, below.Unclosed}, []bool{true, false})
	testtool.Want(t, "marks, of which one is a user's", []int{len(top.Marks), len(below.Marks)}, []int{0, 1})
	text, _ := invoke(t, 0, "find", report)
	testtool.WantIn(t, text, "0.300", "request  (unclosed at shutdown")
	text, _ = invoke(t, 0, "import", "-o", "-", "--unsampled", report)
	testtool.Want(t, "unclosed spans", strings.Count(text, "nsight.unclosed"), 1)
}

func TestRangesThatBeganBeforeAWindowAreShown(t *testing.T) {
	span := func(trace, id, parent int) ids { return ids{Trace: trace, Span: id, Parent: parent} }
	recorded := []string{
		goThread.Push("rpc", 100, 500, span(0xa, 0xa3, 0xa2)), goThread.Kernel("gemm", 110, 120, 130),
		goThread.StartEnd("long", 50, 950, span(0xb, 0xb1, 0)), goThread.StartEnd("short", 60, 510, span(0xc, 0xc1, 0)),
	}
	report := nsighttest.Write(t, append([]string{
		goThread.Mark("open: a user's file", 90, span(0xa, 0xa1, 0)), goThread.Mark("open: long", 55, span(0xb, 0xb1, 0)),
		goThread.Mark("open: stage", 1, span(0xa, 0xa2, 0xa1)), goThread.Mark("open: request", 2, span(0xa, 0xa1, 0)),
		goThread.Mark("open: loop", 3, span(0xd, 0xd1, 0xd2)), goThread.Mark("open: loop", 3, span(0xd, 0xd2, 0xd1)),
	}, recorded...)...)
	testtool.Want(t, "tree", outline(found(t, report, "a")), "request 0-0 (stage 0-0 (rpc 100-500))")
	testtool.Want(t, "list", outline(found(t, report)), "long 50-950, request 0-0, short 60-510, loop 0-0")
	text, stderr := invoke(t, 0, "find", report, "--name", "stage")
	testtool.WantIn(t, text+stderr, " ? ", "(began before the capture)  (length unknown, last seen at 0.500 ms)", "4 ranges began before")
	text, _ = invoke(t, 0, "find", report, "--json")
	testtool.WantIn(t, text, `"length_unknown": true`, `"last_seen_ns": 500000`)

	with, _ := invoke(t, 0, "import", "-o", "-", report)
	without, _ := invoke(t, 0, "import", "-o", "-", nsighttest.Write(t, recorded...))
	testtool.Want(t, "import", with, without)
}

func TestWorkAfterShutdownIsNamedAsTheCause(t *testing.T) {
	late := ids{Trace: 0xb, Span: 0xb1}
	for _, c := range []struct{ cause, statement string }{
		{"during or after Shutdown", goThread.Mark("flush", 200, ids{})},
		{"during or after Shutdown", goThread.Cut(199, requestA)},
		{"outside any guard", goThread.Mark("flush", 200)},
		{"outside any guard", goThread.Mark("flush", 200, ids{}) + ";" + goThread.Push("the program went on", 500, 600, late)},
	} {
		report := nsighttest.Write(t, goThread.Push("guard", 100, 200, requestA), goThread.Push("x", 300, 400), c.statement)
		_, stderr := invoke(t, 0, "find", report)
		testtool.WantIn(t, stderr, "1 native range found no parent", c.cause)
	}
}
