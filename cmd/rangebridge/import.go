package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/importer"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// exampleTime shows the form that --start-time takes.
const exampleTime = "2026-03-01T14:05:09.25Z"

var importCommand = command{
	usage: "import [FLAGS] REPORT",
	about: `Sends what only Nsight saw as OTLP spans, under the Go spans that caused it: native
libraries' ranges, CUDA calls, kernels, graphs, copies and memsets. With no Go span
above it, a top-level range starts a trace. A second import makes the same ids.
The OTEL_EXPORTER_OTLP_* variables say where to send; the default is localhost:4317.`,
	least: 1, most: 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var im importing
		flags.StringVarP(&im.output, "output", "o", "", "write OTLP JSON to this `FILE`, one request a line, and send nothing; - is standard output")
		flags.StringVar(&im.traceText, "trace", "", "import only the trace of this `ID`, URL or header, sampled or not")
		flags.BoolVar(&im.filter.Unsampled, "unsampled", false, "also import unsampled traces, with their Go spans")
		flags.DurationVar(&im.filter.MinDuration, "min-duration", 0, "leave out events shorter than this, such as 50us")
		flags.IntVar(&im.filter.MaxSpans, "max-spans", importer.DefaultMaxSpans, "add at most this many spans to one trace, keeping the longest")
		flags.IntVar(&im.rate, "rate", 0, "send at most this many `SPANS` a second; 0 is no limit")
		flags.StringVar(&im.startText, "start-time", "", "take this `TIME` for the start of the capture, such as "+exampleTime)
		return im.run
	},
}

// importing is one run of the command.
type importing struct {
	output, traceText, startText string
	filter                       importer.Filter
	rate                         int

	// trace and start are zero if their flags were not given.
	trace nsight.ID
	start time.Time

	console  *console
	resource []attribute.KeyValue
	// endpoint is nil if the spans are written to output.
	endpoint *otelenv.Destination
}

func (im *importing) run(ctx context.Context, c *console, args []string) error {
	im.console = c
	if err := im.parse(args[0]); err != nil {
		return usageError{err}
	}
	// The destination is checked first, as reading can take minutes.
	if err := im.chooseDestination(); err != nil {
		return err
	}
	report, err := nsight.Open(ctx, args[0], c.progress)
	if err != nil {
		return err
	}
	defer report.Close()
	plan, err := im.plan(ctx, report)
	if err != nil {
		return fmt.Errorf("%q: %w", args[0], err)
	}
	host, err := report.Host(ctx)
	if err != nil {
		return fmt.Errorf("%q: %w", args[0], err)
	}
	im.resource = importer.OnHost(im.resource, host)
	if im.endpoint != nil {
		return im.send(ctx, plan)
	}
	return im.write(ctx, plan)
}

// parse checks the flags, and reads those that were given as text.
func (im *importing) parse(input string) (err error) {
	in, _ := os.Stat(input) // Open has the better message
	out, _ := os.Stat(im.output)
	switch {
	case os.SameFile(in, out):
		return errors.New("--output is the report itself; choose another file")
	case im.filter.MaxSpans < 1:
		return fmt.Errorf("--max-spans is %d; use 1 or more", im.filter.MaxSpans)
	case im.filter.MinDuration < 0:
		return fmt.Errorf("--min-duration is %v; use 0 or more", im.filter.MinDuration)
	case im.rate < 0:
		return fmt.Errorf("--rate is %d; use 1 or more spans a second, or 0 for no limit", im.rate)
	}
	if im.startText != "" {
		im.start, err = parseStartTime(im.startText)
	}
	if err == nil && im.traceText != "" {
		im.trace, err = nsight.ParseID(im.traceText)
	}
	return err
}

// parseStartTime reads an RFC 3339 time, in which a space may stand for the T.
func parseStartTime(text string) (time.Time, error) {
	start, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(setting.Unquote(text)), " ", "T", 1))
	// OTLP counts nanoseconds from 1970.
	if err != nil || start.Unix() <= 0 || start.Year() > 2200 {
		return start, fmt.Errorf("--start-time is %.60q; give a date, a time and a zone, such as %s", text, exampleTime)
	}
	return start, nil
}

// chooseDestination reads the OTEL_* variables, and sets either endpoint or output.
func (im *importing) chooseDestination() error {
	var warnings []error
	defer func() {
		for _, warning := range warnings {
			im.console.warn(warning.Error())
		}
	}()
	im.resource, warnings = otelenv.Attributes("nsight")
	if im.output == "-" || im.output == "/dev/stdout" {
		im.output = "-"
		return nil
	}
	if im.output != "" {
		return atomicfile.Check(im.output)
	}
	settings, err := otelenv.Load("")
	warnings = append(warnings, settings.Warnings...)
	switch {
	case err != nil:
		return err
	case settings.OTLP != nil:
		im.endpoint = settings.OTLP
	case settings.Console:
		im.output = "-"
	default:
		return errors.New("OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER turns export off; unset it, or use --output")
	}
	return nil
}

// plan decides what is sent, and warns of what the report lacks.
func (im *importing) plan(ctx context.Context, report *nsight.Report) (*importer.Plan, error) {
	if report.SpanIDsOnly {
		return nil, nsight.ErrSpanIDsOnly
	}
	if !im.start.IsZero() {
		report.Epoch = im.start.UnixNano()
	}
	if report.Epoch == 0 {
		return nil, errors.New("the report does not give the time of day, as when the nsys that exported it is older than the one " +
			"that recorded it; say when the capture began, as in --start-time " + exampleTime)
	}
	if im.traceText != "" {
		trace, _, err := report.Find(im.trace)
		if err != nil {
			return nil, err
		}
		im.filter.Trace = trace
	}
	notes, err := report.Notes(ctx)
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		im.console.warn(note)
	}
	return importer.NewPlan(report, im.filter), nil
}

func (im *importing) write(ctx context.Context, plan *importer.Plan) (err error) {
	var written int
	writeTo := func(w io.Writer) (err error) {
		written, err = plan.Run(ctx, importer.ToJSON(w, importer.Imported, im.resource), im.rate, im.console.progress)
		return err
	}
	where := "standard output"
	if im.output == "-" {
		err = writeTo(im.console.stdout)
	} else {
		where, err = fmt.Sprintf("%q", im.output), atomicfile.Write(im.output, writeTo)
	}
	if err == nil {
		im.printCounts(plan, written, where)
	}
	return err
}

func (im *importing) send(ctx context.Context, plan *importer.Plan) error {
	for _, warning := range plan.TempoWarnings(im.rate, time.Now()) {
		im.console.warn(warning)
	}
	collector, err := importer.NewCollector(im.endpoint, importer.Imported, im.resource, im.console.warn)
	if err != nil {
		return err
	}
	defer collector.Close()
	sent, err := plan.Run(ctx, collector.Send, im.rate, im.console.progress)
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
func (im *importing) printCounts(plan *importer.Plan, sent int, where string) {
	im.console.clearProgress()
	counts, groups := plan.Counts()
	if sent < counts[importer.Sent]+groups {
		groups = 0 // there is no telling which of them arrived
	}
	fmt.Fprintf(im.console.stderr, "Sent %d spans to %s.\n", sent, where)
	for _, line := range []struct {
		count int
		what  string
	}{
		{groups, "of them are roots made for CUDA work outside any range"},
		{counts[importer.Exported], "left out: the program exported them itself"},
		{counts[importer.Traceparent], "left out: traceparent ranges, which only name a parent"},
		{counts[importer.Untimed], "left out: with no time inside the capture"},
		{counts[importer.Unsampled], "left out: in unsampled traces (see --unsampled)"},
		{counts[importer.OtherTrace], "left out: in other traces (--trace)"},
		{counts[importer.TooShort], fmt.Sprintf("left out: shorter than %v (--min-duration)", im.filter.MinDuration)},
		{counts[importer.OverCap], fmt.Sprintf("left out: past %d spans in one trace (see --max-spans)", im.filter.MaxSpans)},
	} {
		if line.count > 0 {
			fmt.Fprintf(im.console.stderr, "%9d %s\n", line.count, line.what)
		}
	}
}
