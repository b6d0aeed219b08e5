package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// nested makes pushed ranges, each inside the last and named after its level from 0. The
// outermost lasts from 1 to 900 ms, and each is 2 µs shorter than its parent.
func nested(depth int) string {
	return nsighttest.Repeat(depth, "NVTX_EVENTS (start, end, eventType, globalTid, text)",
		fmt.Sprintf("1000000 + i * 1000, 900000000 - i * 1000, 59, %d, i", goThread.GlobalID()))
}

func TestDeepRangesHaveTheirTrueParents(t *testing.T) {
	const depth = 1000
	report := nsighttest.Write(t, goThread.Push("guard", 0, 999_000, requestA), nested(depth),
		goThread.Kernel("gemm", 500_000, 600_000, 700_000), goThread.Mark("innermost", 500_002), goThread.Mark("after", 950_000))
	edges, node := []string{"a/a1>0"}, found(t, report, "a")[0]
	testtool.Want(t, "the guard's marks", fmt.Sprint(node.Marks), "[{after}]")
	for level := range depth {
		if len(node.Children) != 1 || node.Children[0].Name != fmt.Sprint(level) {
			t.Fatalf("%s has %d children", node.Name, len(node.Children))
		}
		node, edges = node.Children[0], append(edges, fmt.Sprint(level, ">", level+1))
	}
	testtool.Want(t, "the innermost's marks and GPU time", fmt.Sprint(node.Marks, node.GPU), "[{innermost}] 100000000")

	spans, _ := importedSpans(t, report)
	testtool.Want(t, "spans", parentage(spans), strings.Join(edges[:depth], " ")+" 999>launch launch>gemm")

	report = nsighttest.Write(t, nested(depth), goThread.Kernel("gemm", 500_000, 500_001, 1_500_000))
	spans, _ = importedSpans(t, report, "--min-duration", "898997us")
	testtool.Want(t, "with most levels left out", parentage(spans), ">0 0>1 1>gemm")
}
