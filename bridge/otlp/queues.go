package otlp

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/export/linefile"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// diskPatience is how long Setup waits to learn whether the file can be written.
const diskPatience = time.Second

// destination is an exporter, and the settings of its queue.
type destination struct {
	exporter spanqueue.Exporter
	batch    otelenv.Batch
}

func destinationsFor(s *otelenv.Settings) (all []destination, err error) {
	switch stdout := linefile.NewStream(os.Stdout); {
	case s.ConsoleOTLP || s.Output == "-":
		all = append(all, destination{spanqueue.Lines(stdout, "standard output"), spanqueue.ForLines(s.Batch)})
	case s.Console:
		console, err := spanqueue.Console(stdout)
		if err != nil {
			return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %w", err)
		}
		all = append(all, destination{console, s.Batch})
	}
	if s.OTLP != nil && !s.OutputOnly {
		collector, err := spanqueue.Collector(*s.OTLP, s.Batch.Timeout)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: %w", err)
		}
		all = append(all, destination{collector, s.Batch})
	}
	if s.Output != "" && s.Output != "-" {
		all = append(all, destination{spanqueue.Lines(openOutput(s.Output), strconv.Quote(s.Output)), spanqueue.ForLines(s.Batch)})
	}
	return all, nil
}

func openOutput(path string) *linefile.File {
	file := linefile.New(path)
	shutdown.Within(diskPatience, func() {
		if err := file.Open(); err != nil {
			diag.Warnf("%s names %q, which cannot be written: %w; its spans are lost until it can", otelenv.OutputEnvVar, path, err)
		}
	})
	return file
}

// startQueues gives each destination a queue of its own, so that none waits for another.
func startQueues(all []destination, res *resource.Resource) (queues []sdktrace.SpanProcessor) {
	for _, d := range all {
		queue := spanqueue.New(resourceExporter{d.exporter, res}, d.batch)
		if len(all) > 1 {
			queue.ShareRecorder()
		}
		queues = append(queues, queue)
	}
	return queues
}
