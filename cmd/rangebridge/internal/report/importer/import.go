package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// ExampleTime shows the form that --start-time takes.
const ExampleTime = "2026-03-01T14:05:09.25Z"

// Options are the flags of "rangebridge import".
type Options struct {
	// Output is a file, or - for standard output. With none, the OTEL_* variables say where to send.
	Output string
	Filter Filter
	// Rate caps the spans a second, unless it is 0.
	Rate int
	// Trace, unless it is nil, is in the one trace to import.
	Trace *nsight.ID
	// Start, unless it is zero, is when the capture began.
	Start time.Time
}

// Console is where an import writes.
type Console struct {
	Stdout, Stderr io.Writer
	Warn           func(line string)
	Progress       nsight.Progress
	ClearProgress  func()
}

// importing is one import.
type importing struct {
	Options
	Console
	resource []attribute.KeyValue
	// endpoint is nil if the spans are written to Output.
	endpoint *otelenv.Destination
}

// Import sends the spans of the report at path, and says what became of every event.
func Import(ctx context.Context, path string, o Options, c Console) error {
	im := &importing{Options: o, Console: c}
	// The destination is checked first, as reading can take minutes.
	if err := im.chooseDestination(); err != nil {
		return err
	}
	report, err := nsight.Open(ctx, path, c.Progress)
	if err != nil {
		return err
	}
	defer report.Close()
	plan, err := im.plan(ctx, report)
	if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	host, err := report.Host(ctx)
	if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	im.resource = outbox.OnHost(im.resource, host)
	if im.endpoint != nil {
		return im.send(ctx, plan)
	}
	return im.write(ctx, plan)
}

// chooseDestination reads the OTEL_* variables, and sets either endpoint or output.
func (im *importing) chooseDestination() error {
	var warnings []error
	defer func() {
		for _, warning := range warnings {
			im.Warn(warning.Error())
		}
	}()
	im.resource, warnings = otelenv.Attributes("nsight")
	if im.Output == "-" || im.Output == "/dev/stdout" {
		im.Output = "-"
		return nil
	}
	if im.Output != "" {
		return atomicfile.Check(im.Output)
	}
	settings, err := otelenv.Load("")
	warnings = append(warnings, settings.Warnings...)
	switch {
	case err != nil:
		return err
	case settings.OTLP != nil:
		im.endpoint = settings.OTLP
	case settings.Console:
		im.Output = "-"
	default:
		return errors.New("OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER turns export off; unset it, or use --output")
	}
	return nil
}

// plan decides what is sent, and warns of what the report lacks.
func (im *importing) plan(ctx context.Context, report *nsight.Report) (*Plan, error) {
	if report.SpanIDsOnly {
		return nil, nsight.ErrSpanIDsOnly
	}
	if !im.Start.IsZero() {
		report.Epoch = im.Start.UnixNano()
	}
	if report.Epoch == 0 {
		return nil, errors.New("the report does not give the time of day, as when the nsys that exported it is older than the one " +
			"that recorded it; say when the capture began, as in --start-time " + ExampleTime)
	}
	if im.Trace != nil {
		trace, _, err := report.Find(*im.Trace)
		if err != nil {
			return nil, err
		}
		im.Filter.Trace = trace
	}
	notes, err := report.Notes(ctx)
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		im.Warn(note)
	}
	return NewPlan(report, im.Filter), nil
}

func (im *importing) write(ctx context.Context, plan *Plan) (err error) {
	var written int
	writeTo := func(w io.Writer) (err error) {
		written, err = plan.Run(ctx, outbox.ToJSON(w, outbox.Imported, im.resource), im.Rate, im.Progress)
		return err
	}
	where := "standard output"
	if im.Output == "-" {
		err = writeTo(im.Stdout)
	} else {
		where, err = fmt.Sprintf("%q", im.Output), atomicfile.Write(im.Output, writeTo)
	}
	if err == nil {
		im.printCounts(plan, written, where)
	}
	return err
}

func (im *importing) send(ctx context.Context, plan *Plan) error {
	for _, warning := range plan.TempoWarnings(im.Rate, time.Now()) {
		im.Warn(warning)
	}
	collector, err := outbox.NewCollector(im.endpoint, outbox.Imported, im.resource, im.Warn)
	if err != nil {
		return err
	}
	defer collector.Close()
	sent, err := plan.Run(ctx, warnOfLargeTrace(collector.Send, im.Warn), im.Rate, im.Progress)
	var rejection error
	if collector.Rejected > 0 {
		rejection = fmt.Errorf("%d spans did not arrive: %w", collector.Rejected, cmp.Or(collector.RejectedFor, err))
	}
	if err != nil {
		advice := "importing again makes the same ids, but Tempo would store those spans twice"
		if ctx.Err() == nil {
			advice = "check the collector and OTEL_EXPORTER_OTLP_ENDPOINT, or use --output; " + advice
		}
		return errors.Join(rejection, fmt.Errorf("stopped after sending %d spans to %v: %w\n%s", sent, im.endpoint, err, advice))
	}
	im.printCounts(plan, sent, im.endpoint.String())
	return rejection
}

// printCounts says what became of every event.
func (im *importing) printCounts(plan *Plan, sent int, where string) {
	im.ClearProgress()
	counts, groups := plan.Counts()
	if sent < counts[Sent]+groups {
		groups = 0 // there is no telling which of them arrived
	}
	fmt.Fprintf(im.Stderr, "Sent %d spans to %s.\n", sent, where)
	for _, line := range []struct {
		count int
		what  string
	}{
		{groups, "of them are roots made for CUDA work outside any range"},
		{counts[Exported], "left out: the program exported them itself"},
		{counts[Traceparent], "left out: traceparent ranges, which only name a parent"},
		{counts[Untimed], "left out: with no time inside the capture"},
		{counts[Unsampled], "left out: in unsampled traces (see --unsampled)"},
		{counts[OtherTrace], "left out: in other traces (--trace)"},
		{counts[TooShort], fmt.Sprintf("left out: shorter than %v (--min-duration)", im.Filter.MinDuration)},
		{counts[OverCap], fmt.Sprintf("left out: past %d spans in one trace (see --max-spans)", im.Filter.MaxSpans)},
	} {
		if line.count > 0 {
			fmt.Fprintf(im.Stderr, "%9d %s\n", line.count, line.what)
		}
	}
}
