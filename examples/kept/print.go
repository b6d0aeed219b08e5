package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

// worthShowing leaves out the requests that were merely among the slowest 1%.
const worthShowing = 100 * time.Millisecond

// printKept prints each slow request among the exported spans, as a trace viewer would show it.
func printKept(w io.Writer, spans tracetest.SpanStubs) {
	slices.SortStableFunc(spans, func(a, b tracetest.SpanStub) int { return a.StartTime.Compare(b.StartTime) })
	roots := slices.DeleteFunc(slices.Clone(spans), func(s tracetest.SpanStub) bool { return s.Parent.IsValid() })
	fmt.Fprintf(w, "The flight recorder kept %d of them, and sent %d spans. These took over %v:\n", len(roots), len(spans), worthShowing)
	for _, root := range roots {
		if root.EndTime.Sub(root.StartTime) <= worthShowing {
			continue
		}
		fmt.Fprintf(w, "\nRequest %d, trace %s\n\n", valueOf(root, "request.number").AsInt64(), root.SpanContext.TraceID())
		fmt.Fprintf(w, "  %10s  %11s  %s\n", "Start (ms)", "Length (ms)", "Span")
		printTree(w, spans, root, root.StartTime, 0)
		fmt.Fprintf(w, "\n  Kept by the rule: %s\n", valueOf(root, "rangebridge.kept").AsString())
		fmt.Fprintf(w, "  Culprit:          %s, with %.3f ms of self time where %.3f ms is usual\n",
			valueOf(root, "rangebridge.culprit").AsString(),
			valueOf(root, "rangebridge.culprit_self_ms").AsFloat64(),
			valueOf(root, "rangebridge.culprit_usual_ms").AsFloat64())
		fmt.Fprintf(w, "  Why:              %s for %.0f ms, at %s\n", valueOf(root, "rangebridge.why").AsString(),
			valueOf(root, "rangebridge.why_ms").AsFloat64(), valueOf(root, "rangebridge.why_at").AsString())
	}
}

// printTree prints span and all that is under it. Times count from origin.
func printTree(w io.Writer, spans tracetest.SpanStubs, span tracetest.SpanStub, origin time.Time, depth int) {
	start, length := span.StartTime.Sub(origin), span.EndTime.Sub(span.StartTime)
	name := span.Name
	if valueOf(span, "rangebridge.inferred").AsBool() {
		name = "(seen in " + name + ")"
	}
	fmt.Fprintf(w, "  %10.3f  %11.3f  %s%s\n", start.Seconds()*1000, length.Seconds()*1000, strings.Repeat("  ", depth), name)
	for _, child := range spans {
		if child.Parent.SpanID() == span.SpanContext.SpanID() {
			printTree(w, spans, child, origin, depth+1)
		}
	}
}

func valueOf(span tracetest.SpanStub, key attribute.Key) attribute.Value {
	set := attribute.NewSet(span.Attributes...)
	value, _ := set.Value(key)
	return value
}
