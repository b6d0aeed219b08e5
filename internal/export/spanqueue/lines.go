package spanqueue

import (
	"context"
	"io"
	"math"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/otlpjson"
)

type lines struct {
	out  io.WriteCloser
	name string
}

// Lines returns an exporter that writes OTLP JSON to out: in each export, a line for each trace.
func Lines(out io.WriteCloser, name string) Exporter { return lines{out, name} }

// ForLines returns the settings for a queue in front of [Lines]. Its batches are prompt,
// and limited only by their bytes, so that few requests are split.
func ForLines(settings otelenv.Batch) otelenv.Batch {
	settings.Size, settings.Delay = math.MaxInt, min(settings.Delay, promptDelay)
	return settings
}

func (l lines) Export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (lost int, err error) {
	lost = len(spans)
	var line []byte
	for _, ofTrace := range byTrace(spans) {
		converted, err := toOTLP(ctx, ofTrace)
		if err != nil {
			return lost, err
		}
		line = otlpjson.AppendLine(line[:0], converted)
		if _, err := l.out.Write(line); err != nil {
			return lost, err
		}
		lost -= len(ofTrace)
	}
	return 0, nil
}

func (l lines) Close()         { _ = l.out.Close() }
func (l lines) String() string { return l.name }

// byTrace returns the spans of each trace, in the order in which the traces first come.
func byTrace(spans []sdktrace.ReadOnlySpan) (traces [][]sdktrace.ReadOnlySpan) {
	places := map[trace.TraceID]int{}
	for _, s := range spans {
		id := s.SpanContext().TraceID()
		if _, known := places[id]; !known {
			places[id], traces = len(traces), append(traces, nil)
		}
		traces[places[id]] = append(traces[places[id]], s)
	}
	return traces
}
