package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// worthShowing leaves out the requests that were merely among the slowest 1%.
const worthShowing = 100 * time.Millisecond

// printer is an exporter that prints the verdict on each slow request.
type printer struct{ io.Writer }

func (p printer) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, s := range spans {
		said := map[attribute.Key]attribute.Value{}
		for _, kv := range s.Attributes() {
			said[kv.Key] = kv.Value
		}
		length := s.EndTime().Sub(s.StartTime())
		if said["rangebridge.kept"].AsString() == "" || length < worthShowing {
			continue
		}
		line := fmt.Sprintf("%s  %d ms", s.Name(), length.Milliseconds())
		if culprit := said["rangebridge.culprit"].AsString(); culprit != "" {
			line += fmt.Sprintf("  culprit: %s, %.0f ms (usually %.1f)", culprit,
				said["rangebridge.culprit_self_ms"].AsFloat64(), said["rangebridge.culprit_usual_ms"].AsFloat64())
		}
		if why := said["rangebridge.why"].AsString(); why != "" {
			line += fmt.Sprintf("  why: %s, %.0f ms", why, said["rangebridge.why_ms"].AsFloat64())
		}
		if at := said["rangebridge.why_at"].AsString(); at != "" {
			line += ", at " + at
		}
		fmt.Fprintln(p, line)
	}
	return nil
}

func (printer) Shutdown(context.Context) error { return nil }
