package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestGraphReplaysAreGPUTime(t *testing.T) {
	others := []string{goThread.Push("guard", 100, 200, requestA), goThread.Kernel("gemm", 110, 120, 130)}
	report := nsighttest.Write(t, append(others, goThread.Graph(3, 150, 1000, 6000), worker.Graph(9, 150, 1000, 1500))...)
	text, _ := invoke(t, 0, "find", report, "a")
	testtool.WantIn(t, text, "5.010  guard", "5.000    · 1 × graph 3")
	testtool.Want(t, "the list's GPU time", found(t, report)[0].GPU, 5_010_000)

	spans, _ := importedSpans(t, report, "--trace", "a")
	if got := parentage(spans); got != "a/a1>launch a/a1>launch launch>gemm launch>graph 3" {
		t.Fatal(got)
	}
	if s := spans[3]; s.Attribute("gpu.activity") != "graph" || s.Attribute("gpu.graph") != "3" || s.Attribute("gpu.stream") != "7" || s.End-s.Start != 5e6 {
		t.Errorf("got %+v", s)
	}
	testtool.Want(t, "the id that the kernel had when graphs were not read", spans[2].SpanID, "d6f98b259118e3b9")
}

func TestDeviceWorkThatIsNotReadIsNamed(t *testing.T) {
	statements := []string{goThread.Push("guard", 100, 200, requestA), "CREATE TABLE OPENGL_WORKLOAD (start, end)"}
	unread := []string{"CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS", "VULKAN_WORKLOAD", "CUDA_UM_GPU_PAGE_FAULT_EVENTS"}
	for _, table := range append(unread, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "CUPTI_ACTIVITY_KIND_OVERHEAD", "CUPTI_ACTIVITY_KIND_WARP_TRACE") {
		statements = append(statements, "CREATE TABLE "+table+" AS SELECT 1 AS start, 2 AS end UNION SELECT 3, 4")
	}
	report := nsighttest.Write(t, statements...)
	for _, args := range [][]string{{"find", report}, {"import", "-o", "-", report}} {
		_, stderr := invoke(t, 0, args...)
		for _, table := range unread {
			testtool.WantIn(t, stderr, "2 rows of "+table+" are left out")
		}
		testtool.Want(t, "tables named", strings.Count(stderr, "rows of"), len(unread))
	}
}

func TestARangeThatOutlastsItsGuardTakesNothingFromIt(t *testing.T) {
	for name, async := range map[string]string{
		"ended later":              goThread.StartEnd("async", 110, 300),
		"ended on another thread":  goThread.StartEnd("async", 110, 300) + fmt.Sprintf("; UPDATE NVTX_EVENTS SET endGlobalTid = %d WHERE text = 'async'", helper.GlobalID()),
		"pushed in its own domain": goThread.Push("async", 110, 300),
	} {
		report := nsighttest.Write(t, goThread.Push("guard", 100, 200, requestA), async,
			goThread.Push("one", 120, 130), goThread.Push("two", 140, 150), goThread.Kernel("gemm", 160, 400, 410),
			goThread.Push("another goroutine's", 250, 260))
		spans, _ := importedSpans(t, report)
		testtool.Want(t, name, parentage(spans), "a/a1>async a/a1>one a/a1>two >another goroutine's a/a1>launch launch>gemm")
		tree := found(t, report, "a")
		testtool.Want(t, name, fmt.Sprint(outline(tree), " ", tree[0].GPU), "guard 100-200 (async 110-300, one 120-130, two 140-150) 10000")
	}
}

func TestNativeStartEndRanges(t *testing.T) {
	spans, _ := importedSpans(t, nsighttest.Write(t,
		goThread.Push("guard", 100, 200, requestA), goThread.StartEnd("within", 110, 190), goThread.Push("inner", 120, 130),
		worker.Push("setup", 10, 50), worker.StartEnd("epoch", 20, 500), worker.Push("load", 30, 40), worker.Push("step", 60, 70)))
	testtool.Want(t, "spans", parentage(spans), "a/a1>within within>inner >setup >epoch setup>load epoch>step")
}

func TestATraceparentRangeJoinsARequest(t *testing.T) {
	unsampled, elsewhere := ids{Trace: 0xb, Span: 0xb1, Unsampled: true}, ids{Trace: 0xc, Span: 0xc1}
	report := nsighttest.Write(t,
		goThread.StartEnd("request", 100, 900, requestA), goThread.StartEnd("unsampled", 101, 901, unsampled),
		helper.Push(requestA.Traceparent(), 110, 200), helper.Push("decode", 120, 130),
		worker.Push("serve", 0, 1000),
		worker.Push("registered", 300, 400), worker.Push("forward", 310, 390), worker.Kernel("gemm", 395, 500, 510),
		"INSERT INTO StringIds VALUES (99, '"+requestA.Traceparent()+"'); UPDATE NVTX_EVENTS SET text = NULL, textId = 99 WHERE text = 'registered'",
		worker.Push(unsampled.Traceparent(), 500, 600), worker.Push("skipped", 510, 520),
		worker.StartEnd(elsewhere.Traceparent(), 700, 800), worker.Push("remote", 710, 720),
		worker.Push("traceparent=None", 850, 860))

	spans, stderr := importedSpans(t, report)
	testtool.Want(t, "spans", parentage(spans), "a/a1>decode >serve a/a1>forward c/c1>remote serve>traceparent=None a/a1>launch launch>gemm")
	testtool.WantIn(t, stderr, "4 left out: traceparent ranges", "2 left out: in unsampled", "1 range is named traceparent= with no valid header")
	spans, _ = importedSpans(t, report, "--trace", "b")
	testtool.Want(t, "the unsampled trace", parentage(spans), ">unsampled unsampled>skipped")

	tree := found(t, report, "a")
	testtool.Want(t, "tree", fmt.Sprint(outline(tree), " ", tree[0].GPU), "request 100-900 (decode 120-130, forward 310-390) 10000")
	testtool.Want(t, "a request of another program", outline(found(t, report, "c1")), elsewhere.Traceparent()+" 700-800 (remote 710-720)")
}

func TestRangesWithNoParentAreCountedByCause(t *testing.T) {
	pinned := goThread.Push("guard", 0, 50, ids{Trace: 0xb, Span: 0xb1})
	unpinned := goThread.StartEnd("request", 100, 200, requestA)
	for cause, statements := range map[string][]string{
		"a guard that was not pinned": {pinned, unpinned, goThread.Push("x", 110, 120), goThread.Push("x", 130, 140)},
		"not pinned, or an ordinary":  {unpinned, helper.Push("x", 110, 120), goThread.Push("x", 130, 140)},
		"a helper thread joins":       {pinned, unpinned, helper.Push("x", 110, 120), helper.Push("x", 130, 140), helper.Push("inner", 131, 132)},
		"a worker joins":              {pinned, worker.Push("x", 10, 20), worker.Push("x", 30, 40)},
		"probably outside any guard":  {pinned, unpinned, goThread.Push("x", 60, 70), goThread.Push("x", 300, 400)},
	} {
		report := nsighttest.Write(t, append(statements, goThread.StartEnd("window", 0, 999, ids{}))...)
		for _, args := range [][]string{{"find", report}, {"import", "-o", "-", report}} {
			_, stderr := invoke(t, 0, args...)
			testtool.WantIn(t, stderr, "2 native ranges found no parent", cause)
			testtool.Want(t, "causes", strings.Count(stderr, "no parent"), 1)
		}
	}
	if _, stderr := invoke(t, 0, "find", nsighttest.Write(t, worker.Push("x", 10, 20))); stderr != "" {
		t.Errorf("a report with no requests to join gives %q", stderr)
	}
}

func TestAKeptRequestIsNotSentAgain(t *testing.T) {
	span := func(trace, id, parent int) ids { return ids{Trace: trace, Span: id, Parent: parent, Unsampled: true} }
	root, guard, batch := span(0xa, 0xa1, 0xa0), span(0xa, 0xa2, 0xa1), span(0xb, 0xb2, 0xb1)
	region := ids{Trace: 0xa, Span: 0xa2, Unsampled: true, Borrowed: true}
	report := nsighttest.Write(t,
		goThread.StartEnd("request", 100, 900, root), goThread.Kept(901, root), goThread.Kept(902, batch),
		goThread.Push("guard", 110, 400, guard), goThread.Push("library", 120, 390),
		goThread.Push("region", 130, 300, region), goThread.Push("in region", 140, 150), goThread.Kernel("gemm", 160, 500, 510),
		helper.StartEnd("batch's request", 90, 800, span(0xb, 0xb1, 0)), helper.Push("batch", 500, 600, batch), helper.Push("in batch", 510, 520),
		goThread.Mark("open: from before the window", 0, span(0xa, 0xa5, 0xa1)), goThread.Push("below it", 410, 420, span(0xa, 0xa6, 0xa5)),
		worker.Push(guard.Traceparent(), 200, 250), worker.Push("joined", 210, 220),
		worker.Push("worker's span", 300, 350, span(0xa, 0xa3, 0xa2)), worker.Push("in worker's span", 310, 320),
		goThread.Push("second request", 950, 990, span(0xa, 0xa4, 0xa0)))

	const native = "a/a2>library a/a2>in region b/b2>in batch a/a2>joined "
	spans, stderr := importedSpans(t, report)
	testtool.Want(t, "spans", parentage(spans), native+"a/a2>launch launch>gemm")
	testtool.WantIn(t, stderr, "5 left out: the program exported", "4 left out: in unsampled")
	spans, _ = importedSpans(t, report, "--unsampled")
	testtool.Want(t, "with --unsampled", parentage(spans), "a/a2>library a/a2>in region >batch's request b/b2>in batch a/a2>joined "+
		"a/a2>worker's span worker's span>in worker's span a/a0>second request a/a2>launch launch>gemm")

	text, _ := invoke(t, 0, "find", report, "--jaeger", "jaeger")
	testtool.WantIn(t, text, fmt.Sprintf("request  (kept)  http://jaeger/trace/%032x\n", 0xa), "second request\n")
	text, _ = invoke(t, 0, "find", report, "b", "--jaeger", "jaeger")
	testtool.WantIn(t, text, fmt.Sprintf("(kept)  http://jaeger/trace/%032x\n", 0xb), "[00000000000000b1]\n", "[00000000000000b2]  (kept)\n")
	if top := found(t, report, "a1")[0]; !top.Kept || len(top.Marks) > 0 {
		t.Errorf("got %+v", top)
	}
}

func TestASampledRequestThatWasKeptHasItsRegionsAlready(t *testing.T) {
	statements := []string{goThread.Push("guard", 100, 200, requestA), goThread.Push("region", 110, 190, ids{Trace: 0xa, Span: 0xa1, Borrowed: true}),
		goThread.Push("native", 120, 130)}
	spans, _ := importedSpans(t, nsighttest.Write(t, statements...))
	testtool.Want(t, "not kept", parentage(spans), "a/a1>region region>native")
	spans, _ = importedSpans(t, nsighttest.Write(t, append(slices.Clip(statements), goThread.Mark("kept", 201, requestA))...))
	testtool.Want(t, "with a user's mark of that name", parentage(spans), "a/a1>region region>native")
	spans, _ = importedSpans(t, nsighttest.Write(t, append(statements, goThread.Kept(201, requestA))...))
	testtool.Want(t, "kept", parentage(spans), "a/a1>native")
}

func TestAReportFromAnOldNsys(t *testing.T) {
	events := []string{
		goThread.Push("guard", 100, 200), goThread.Push("fine", 110, 190), goThread.Push("native", 120, 130), goThread.Mark("exception", 195),
		"UPDATE NVTX_EVENTS SET domainId = 1, uint64Value = -2 WHERE text <> 'native'",
		"UPDATE NVTX_EVENTS SET domainId = 2, uint64Value = 4096 WHERE text = 'native'",
	}
	inDomain := func(name string) string {
		return nsighttest.Write(t, append(events, fmt.Sprintf(
			"INSERT INTO NVTX_EVENTS (start, eventType, globalTid, text, domainId) VALUES (0, 75, %d, '%s', 1)", goThread.GlobalID(), name))...)
	}
	for _, domain := range []string{"rangebridge", "example.com/server"} {
		report := inDomain(domain)
		_, stderr := invoke(t, 1, "import", "-o", "-", report)
		testtool.WantIn(t, stderr, "older than 2024.6.2")
		_, stderr = invoke(t, 1, "find", report, traceA)
		testtool.WantIn(t, stderr, "give a span id")
		text, stderr := invoke(t, 0, "find", report, "fffffffffffffffe")
		testtool.WantIn(t, text+stderr, "Trace unknown", "guard  [fffffffffffffffe]  (error)", "  fine\n", "    native\n", "older than 2024.6.2")
	}
	spans, _ := importedSpans(t, inDomain("NCCL"))
	testtool.Want(t, "another library's payloads", parentage(spans), ">guard guard>fine fine>native")
}
