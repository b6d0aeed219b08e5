package session

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

const standardOutput = "standard output"

// output is where the spans of a run go.
type output struct {
	// queue is nil, and where is "", if they go nowhere.
	queue    *outbox.Queue
	where    string
	sampler  sdktrace.Sampler
	patience time.Duration
	close    func()
}

// openOutput reads the OTEL_* variables, and checks that every file can be written.
func (o *Options) openOutput(c *Console, service string) (*output, error) {
	resource, warnings := otelenv.Attributes(service)
	host, _ := os.Hostname() // "" will do
	resource = outbox.OnHost(resource, host)
	settings, err := otelenv.Load("")
	patience, badTimeout := shutdown.ReadTimeout()
	for _, warning := range slices.Concat(warnings, settings.Warnings, []error{badTimeout}) {
		if warning != nil {
			c.Warn(warning.Error())
		}
	}
	sends := o.Output == "" && (o.Profile == "" || namesDestination())
	if sends && err != nil {
		return nil, err
	}
	if o.Profile != "" {
		for _, format := range profileFormats {
			if err := atomicfile.Check(o.Profile + format.suffix); err != nil {
				return nil, err
			}
		}
	}

	out := &output{sampler: settings.Sampler, patience: patience, close: func() {}}
	if out.sampler == nil {
		out.sampler = sdktrace.AlwaysSample()
	}
	var send outbox.Sender
	switch {
	case sends && settings.OTLP != nil:
		send, err = out.toCollector(c, settings.OTLP, resource)
	case sends && settings.Console || o.Output == "-" || o.Output == "/dev/stdout":
		send, out.where, err = outbox.ToJSON(c.Stdout, outbox.Live, resource), standardOutput, nil
	case o.Output != "":
		send, err = out.toFile(o.Output, resource)
	default:
		return out, nil
	}
	if err != nil {
		return nil, err
	}
	out.queue = outbox.Start(send, func(err error) {
		c.Warn(fmt.Sprintf("spans are not reaching %s: %v; the command goes on", out.where, err))
	})
	return out, nil
}

func namesDestination() bool {
	variables := []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER"}
	return slices.ContainsFunc(variables, func(name string) bool { return setting.Get(name) != "" })
}

func (out *output) toFile(path string, resource []attribute.KeyValue) (outbox.Sender, error) {
	file, err := outbox.CreateLineFile(path)
	if err != nil {
		return nil, fmt.Errorf("--output: %w", err)
	}
	out.where, out.close = fmt.Sprintf("%q", path), func() { _ = file.Close() }
	return outbox.ToJSON(file, outbox.Live, resource), nil
}

func (out *output) toCollector(c *Console, d *otelenv.Destination, resource []attribute.KeyValue) (outbox.Sender, error) {
	collector, err := outbox.NewCollector(d, outbox.Live, resource, c.Warn)
	if err != nil {
		return nil, err
	}
	out.where, out.close = d.String(), collector.Close
	return func(ctx context.Context, spans []outbox.Span) (int, error) {
		taken, err := collector.Send(ctx, spans)
		if err == nil && taken < len(spans) {
			err = collector.RejectedFor
		}
		return taken, err
	}, nil
}

func (out *output) tick() {
	if out.queue != nil {
		out.queue.Tick()
	}
}

// finish sends what is left, unless ctx is done first.
func (out *output) finish(ctx context.Context) outbox.Result {
	if out.queue == nil {
		return outbox.Result{}
	}
	return out.queue.Close(ctx, out.patience)
}
