package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
)

type ids = nsighttest.IDs

// The threads of the made-up reports: two in a Go program, and one in its worker.
var (
	goThread = nsighttest.Thread{PID: 1, TID: 11}
	helper   = nsighttest.Thread{PID: 1, TID: 12}
	worker   = nsighttest.Thread{PID: 2, TID: 21}
)

// foundRange is a range as a script reads it from find --json.
type foundRange struct {
	Name         string
	TraceID      string `json:"trace_id"`
	SpanID       string `json:"span_id"`
	Start        int    `json:"start_ns"`
	Duration     int    `json:"duration_ns"`
	Self         int    `json:"self_ns"`
	GPU          int    `json:"gpu_ns"`
	BeganEarlier bool   `json:"began_earlier"`
	URL          string `json:"jaeger_url"`
	Unclosed     bool
	Kept, Error  bool
	Errors       int
	Marks        []struct{ Name string }
	Children     []foundRange
}

func found(t *testing.T, args ...string) []foundRange {
	t.Helper()
	out, _ := invoke(t, 0, append([]string{"find", "--json"}, args...)...)
	var answer struct{ Ranges []foundRange }
	if err := json.Unmarshal([]byte(out), &answer); err != nil {
		t.Fatal(err)
	}
	return answer.Ranges
}

// outline gives ranges as "name start-end (children)", in microseconds. A + stands for
// the end of the capture.
func outline(ranges []foundRange) string {
	var parts []string
	for _, r := range ranges {
		part := fmt.Sprintf("%s %d-%d", r.Name, r.Start/1000, (r.Start+r.Duration)/1000)
		if r.Unclosed {
			part += "+"
		}
		if len(r.Children) > 0 {
			part += " (" + outline(r.Children) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// importedSpans runs import, and returns the spans with what it printed.
func importedSpans(t *testing.T, args ...string) ([]*otlptest.Span, string) {
	t.Helper()
	out, stderr := invoke(t, 0, append([]string{"import", "-o", "-"}, args...)...)
	return otlptest.ReadJSON(t, strings.NewReader(out)), stderr
}

// parentage gives each span as "parent>name". A parent that was not sent is given by
// its trace and span ids, as in "a/a1".
func parentage(spans []*otlptest.Span) string {
	names := map[string]string{}
	for _, s := range spans {
		names[s.TraceID+s.SpanID] = s.Name
	}
	var edges []string
	for _, s := range spans {
		parent := ""
		if s.ParentSpanID != "" {
			parent = cmp.Or(names[s.TraceID+s.ParentSpanID], strings.TrimLeft(s.TraceID, "0")+"/"+strings.TrimLeft(s.ParentSpanID, "0"))
		}
		edges = append(edges, parent+">"+s.Name)
	}
	return strings.Join(edges, " ")
}
