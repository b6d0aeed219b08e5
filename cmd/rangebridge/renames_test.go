package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// routed makes a report and a timeline of 20 requests that begin as GET, of which some are uploads.
func routed(t *testing.T, uploads int) (report, timelinePath string) {
	const us = time.Microsecond
	var statements []string
	p := &profile.Profile{Began: time.Unix(1, 0), Length: 20_000 * us}
	for i := range 20 {
		at, name, length := 1000*i, "GET /item", 100
		if i < uploads {
			name, length = "GET /upload", 900
		}
		span, inWindow := ids{Trace: i + 1, Span: i + 1}, payload.IDs{Trace: [16]byte{byte(i + 1)}, Span: [8]byte{byte(i + 1)}}
		statements = append(statements, goThread.StartEnd("GET", at, at+length, span))
		p.Ranges = append(p.Ranges, profile.Range{
			Kind: &profile.Kind{Name: "GET", Guard: "GET"}, Start: time.Duration(at) * us, End: time.Duration(at+length) * us, IDs: inWindow, Parent: profile.None,
		})
		for n, mark := range []string{"renamed: unrouted", "renamed: " + name} {
			statements = append(statements, goThread.Mark(mark, at+1+n, span))
			p.Marks = append(p.Marks, profile.Mark{Name: mark, IDs: inWindow, At: time.Duration(at+1+n) * us, Range: int32(i)})
		}
	}
	file := testtool.Must(os.Create(filepath.Join(t.TempDir(), "timeline.json")))
	defer file.Close()
	testtool.Want(t, "error", timeline.Write(file, p), nil)
	return nsighttest.Write(t, statements...), file.Name()
}

func TestASpanCountsUnderItsLastName(t *testing.T) {
	oldReport, oldTimeline := routed(t, 5)
	newReport, newTimeline := routed(t, 15)
	for before, after := range map[string]string{oldReport: newReport, oldTimeline: newTimeline} {
		text, _ := invoke(t, 0, "summary", before)
		testtool.WantIn(t, strings.Join(strings.Fields(text), " "), "GET /upload 5 4.500", "GET /item 15 1.500")
		invoke(t, 0, "diff", "--fail-over", "10%", before, after)
	}
}

func TestARangeWithNoSpanCountsUnderItsLastName(t *testing.T) {
	request, fine := ids{Trace: 1, Span: 1}, ids{Trace: 1, Span: 1, Parent: 1, Borrowed: true}
	report := nsighttest.Write(t, goThread.StartEnd("request", 0, 9000, request),
		// From inside another range that has the same ids.
		goThread.Push("step", 100, 200, fine), goThread.Push("inner", 110, 190, fine),
		goThread.Mark("renamed: draft, was: step", 120, fine), goThread.Mark("renamed: outer, was: step", 130, fine),
		// Beside a namesake on another thread.
		goThread.Push("step", 300, 500, fine), helper.Push("step", 300, 600, fine), helper.Mark("renamed: helper, was: step", 400, fine),
		// Unpinned, from another thread, and with no span above.
		goThread.StartEnd("step", 1000, 1400, ids{}), helper.Mark("renamed: loose, was: step", 1100, ids{}),
		// Either could be meant.
		goThread.StartEnd("job", 2000, 2500, fine), goThread.StartEnd("job", 2000, 2500, fine), goThread.Mark("renamed: unsure, was: job", 2100, fine))
	text, _ := invoke(t, 0, "summary", report)
	testtool.WantIn(t, strings.Join(strings.Fields(text), " "),
		"request 1 9.000", "outer 1 0.100", "inner 1 0.080", "step 1 0.200", "helper 1 0.300", "loose 1 0.400", "job 2 1.000")
	text, _ = invoke(t, 0, "find", report, "--name", "outer")
	testtool.WantIn(t, text, "outer")
}
