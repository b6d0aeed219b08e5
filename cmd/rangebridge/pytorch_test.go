package main

import (
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestPyTorchsCountersAreNoPartOfAName(t *testing.T) {
	const second = "aten::mm, seq = 4, op_id = 8"
	report := nsighttest.Write(t, worker.Push("aten::mm, seq = 3, op_id = 7", 10, 20), worker.Push(second, 30, 50))
	plain, _ := importedSpans(t, nsighttest.Write(t, worker.Push("a", 10, 20), worker.Push("b", 30, 50)))
	spans, _ := importedSpans(t, report)
	testtool.Want(t, "spans", parentage(spans), ">aten::mm >aten::mm")
	for i, s := range spans {
		testtool.Want(t, "counters", []string{s.Attribute("pytorch.seq"), s.Attribute("pytorch.op_id")}, []string{fmt.Sprint(3 + i), fmt.Sprint(7 + i)})
		testtool.Want(t, "ids", s.TraceID+s.SpanID, plain[i].TraceID+plain[i].SpanID)
	}

	testtool.Want(t, "found by operator", len(found(t, report, "--name", "aten::mm")), 2)
	testtool.Want(t, "found by whole name", outline(found(t, report, "--name", second)), second+" 30-50")
	_, stderr := invoke(t, 1, "find", report, "--name", "mm")
	testtool.WantIn(t, stderr, `similar names are ["aten::mm"]`)
	text, _ := invoke(t, 0, "summary", report)
	testtool.WantIn(t, text, "\naten::mm        2 ")
}
