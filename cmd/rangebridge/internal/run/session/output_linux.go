package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/export/linefile"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

const standardOutput = "standard output"

// output is where the spans of a run go.
type output struct {
	// destinations has none, one, or a collector and then the file in SOT_OUTPUT.
	destinations []*destination
	sampler      sdktrace.Sampler
	patience     time.Duration
}

// destination has a queue to itself, so that it loses nothing by another's outage.
type destination struct {
	where string
	queue *outbox.Queue
	close func()
	// result is set by finish.
	result outbox.Result
}

// openOutput reads SOT_OUTPUT and the OTEL_* variables, and checks that the flags' files can be written.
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
	sends := o.Output == "" && !settings.OutputOnly && (o.Profile == "" || namesDestination())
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

	out := &output{sampler: settings.Sampler, patience: patience}
	if out.sampler == nil {
		out.sampler = sdktrace.AlwaysSample()
	}
	if sends && settings.OTLP != nil {
		if err := out.addCollector(c, settings.OTLP, resource); err != nil {
			return nil, err
		}
	}
	path := cmp.Or(o.Output, settings.Output)
	if path == "-" || path == "/dev/stdout" || sends && settings.Console && settings.OTLP == nil {
		out.add(c, standardOutput, outbox.ToJSON(c.Stdout, outbox.Live, resource), func() {})
	}
	return out, out.addFile(c, path, o.Output != "", resource)
}

func namesDestination() bool {
	variables := []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER"}
	return slices.ContainsFunc(variables, func(name string) bool { return setting.Get(name) != "" })
}

func (out *output) add(c *Console, where string, send outbox.Sender, closeIt func()) {
	queue := outbox.Start(send, func(err error) {
		c.Warn(fmt.Sprintf("spans are not reaching %s: %v; the command goes on", where, err))
	})
	out.destinations = append(out.destinations, &destination{where: where, queue: queue, close: closeIt})
}

// addFile does nothing unless path names a file. That of --output is emptied. That of SOT_OUTPUT is
// added to, and rotated, as the command may write to it too.
func (out *output) addFile(c *Console, path string, fromFlag bool, resource []attribute.KeyValue) (err error) {
	var file io.WriteCloser
	switch {
	case path == "" || path == "-" || path == "/dev/stdout":
		return nil
	case fromFlag:
		if file, err = outbox.CreateLineFile(path); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	default:
		file = openShared(path)
	}
	// Close may wait for a write that is stuck.
	closeIt := func() { shutdown.Within(time.Second, func() { _ = file.Close() }) }
	out.add(c, strconv.Quote(path), outbox.ToJSON(file, outbox.Live, resource), closeIt)
	return nil
}

// openShared opens a file before the command starts, as run then closes the descriptor behind a
// path such as /dev/fd/3. If that fails, the first write tries again, and reports it.
func openShared(path string) *linefile.File {
	if target, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(path, "/dev/fd/") {
		path = target
	}
	file := linefile.New(path)
	shutdown.Within(time.Second, func() { _ = file.Open() })
	return file
}

func (out *output) addCollector(c *Console, d *otelenv.Destination, resource []attribute.KeyValue) error {
	collector, err := outbox.NewCollector(d, outbox.Live, resource, c.Warn)
	if err != nil {
		return err
	}
	out.add(c, d.String(), func(ctx context.Context, spans []outbox.Span) (int, error) {
		taken, err := collector.Send(ctx, spans)
		if err == nil && taken < len(spans) {
			err = collector.RejectedFor
		}
		return taken, err
	}, collector.Close)
	return nil
}

func (out *output) send(s outbox.Span) {
	for _, d := range out.destinations {
		d.queue.Add(s)
	}
}

func (out *output) tick() {
	for _, d := range out.destinations {
		d.queue.Tick()
	}
}

// finish sends what is left, unless ctx is done first.
func (out *output) finish(ctx context.Context) {
	for _, d := range slices.Backward(out.destinations) { // the file does not wait for the collector
		d.result = d.queue.Close(ctx, out.patience)
	}
}

func (out *output) close() {
	for _, d := range out.destinations {
		d.close()
	}
}
