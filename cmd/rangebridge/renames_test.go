package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsighttest"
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
