// Under the race detector, SQLite takes minutes over reports of this size.
//go:build !race

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// Each shape would take many seconds if any step walked the stack of open ranges.
func TestRangesMayBeNestedUpToTheLimit(t *testing.T) {
	const columns = "NVTX_EVENTS (start, end, eventType, globalTid, text)"
	report := nsighttest.Write(t, nested(nsight.MaxDepth),
		nsighttest.Repeat(nsight.MaxDepth, columns, fmt.Sprintf("500000000 + i, 910000000 + i, 60, %d, 'outlasts all'", goThread.GlobalID())),
		nsighttest.Repeat(nsight.MaxDepth, columns, fmt.Sprintf("950000000 + i, NULL, 34, %d, 'after all'", goThread.GlobalID())))
	innermost := found(t, report, "--name", fmt.Sprint(nsight.MaxDepth-1))[0]
	text, _ := invoke(t, 0, "find", report, innermost.SpanID)
	testtool.Want(t, "ranges with 2 µs of their own", strings.Count(text, " 0.002 "), nsight.MaxDepth-1)
}

func TestRangesPastTheLimitAreRefused(t *testing.T) {
	const refusal = "nested over 100000 deep"
	report := nsighttest.Write(t, nested(nsight.MaxDepth+1))
	for _, args := range [][]string{{"import", "-o", "-", report}, {"find", report}} {
		stdout, stderr := invoke(t, 1, args...)
		testtool.WantIn(t, stderr, refusal, "a push with no pop")
		testtool.Want(t, "output", stdout, "")
	}

	chain := nsighttest.Write(t, nsighttest.Repeat(nsight.MaxDepth+1, "NVTX_EVENTS (start, end, eventType, globalTid, text, jsonText)",
		`i, i + 1, 60, 1, 'turn', printf('{"span":{"trace_id":"%032x","span_id":"%016x","parent_span_id":"%016x",`+
			`"sampled":1,"own_span":1,"rangebridge":1}}', 10, i + 1, i)`))
	_, stderr := invoke(t, 1, "find", chain, "a")
	testtool.WantIn(t, stderr, refusal)
}
