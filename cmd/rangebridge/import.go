package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/importer"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsight"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/sender"
)

var importCommand = command{
	usage: "import [FLAGS] REPORT",
	about: `Sends what only Nsight saw as OTLP spans, under the Go spans that caused it: native
libraries' ranges, CUDA calls, kernels, copies and memsets. With no Go span above
it, a top-level range starts a trace. A second import makes the same ids.
The OTEL_EXPORTER_OTLP_* variables say where to send; the default is localhost:4317.`,
	least: 1, most: 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var im importing
		flags.StringVarP(&im.output, "output", "o", "", "write OTLP JSON to this `FILE`, one request a line, and send nothing; - is standard output")
		flags.StringVar(&im.trace, "trace", "", "import only the trace of this `ID` or Jaeger URL, sampled or not")
		flags.BoolVar(&im.filter.Unsampled, "unsampled", false, "also import unsampled traces, with their Go spans")
		flags.DurationVar(&im.filter.MinDuration, "min-duration", 0, "leave out events shorter than this, such as 50us")
		flags.IntVar(&im.filter.MaxSpans, "max-spans", importer.DefaultMaxSpans, "add at most this many spans to one trace, keeping the longest")
		return im.run
	},
}

type importing struct {
	output, trace string
	filter        importer.Filter
}

func (im *importing) run(ctx context.Context, c *console, args []string) error {
	id, err := im.check(args[0])
	if err != nil {
		return usageError{err}
	}
	// The destination is checked first, as reading can take minutes.
	deliver, where, err := im.destination(ctx, c)
	if err != nil {
		return err
	}
	report, err := nsight.Open(ctx, args[0], c.progress)
	if err != nil {
		return err
	}
	defer report.Close()
	if im.trace != "" {
		if im.filter.Trace, _, err = report.Find(id); err != nil {
			return err
		}
	}
	plan := importer.NewPlan(report, im.filter)
	if err := deliver(plan); err != nil {
		return err
	}
	c.clearProgress()
	im.account(c.stderr, plan, where)
	return nil
}

func (im *importing) check(input string) (nsight.ID, error) {
	in, _ := os.Stat(input) // Open has the better message
	out, _ := os.Stat(im.output)
	switch {
	case os.SameFile(in, out):
		return nsight.ID{}, errors.New("--output is the report itself; choose another file")
	case im.filter.MaxSpans < 1:
		return nsight.ID{}, fmt.Errorf("--max-spans is %d; use 1 or more", im.filter.MaxSpans)
	case im.filter.MinDuration < 0:
		return nsight.ID{}, fmt.Errorf("--min-duration is %v; use 0 or more", im.filter.MinDuration)
	case im.trace == "":
		return nsight.ID{}, nil
	default:
		return nsight.ParseID(im.trace)
	}
}

func (im *importing) destination(ctx context.Context, c *console) (deliver func(*importer.Plan) error, where string, err error) {
	warn := func(warnings []error) {
		for _, err := range warnings {
			fmt.Fprintln(c.stderr, "rangebridge:", err)
		}
	}
	resource, warnings := otelenv.Attributes("nsight")
	warn(warnings)
	write := func(plan *importer.Plan, w io.Writer) error {
		_, err := plan.Run(ctx, importer.ToJSON(w, resource), c.progress)
		return err
	}
	toStdout := func(plan *importer.Plan) error { return write(plan, c.stdout) }
	switch im.output {
	case "":
	case "-", "/dev/stdout":
		return toStdout, "standard output", nil
	default:
		return func(plan *importer.Plan) error {
			return atomicfile.Write(im.output, func(w io.Writer) error { return write(plan, w) })
		}, fmt.Sprintf("%q", im.output), atomicfile.Check(im.output)
	}

	s, err := otelenv.Load("")
	warn(s.Warnings)
	switch {
	case err != nil:
		return nil, "", err
	case s.OTLP == nil && s.Console:
		return toStdout, "standard output", nil
	case s.OTLP == nil:
		return nil, "", errors.New("OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER turns export off; unset it, or use --output")
	}
	return func(plan *importer.Plan) error {
		client, err := sender.New(s.OTLP, sender.Options{Patience: time.Minute})
		if err != nil {
			return err
		}
		defer client.Close()
		if sent, err := plan.Run(ctx, importer.ToCollector(client, resource), c.progress); err != nil {
			return fmt.Errorf("stopped after sending %d spans to %v: %w\ncheck OTEL_EXPORTER_OTLP_ENDPOINT, or use --output; "+
				"importing again makes the same ids", sent, s.OTLP, err)
		}
		return nil
	}, s.OTLP.String(), nil
}

func (im *importing) account(w io.Writer, plan *importer.Plan, where string) {
	counts, groups := plan.Counts()
	fmt.Fprintf(w, "Sent %d spans to %s.\n", counts[importer.Sent]+groups, where)
	for _, line := range []struct {
		count int
		what  string
	}{
		{groups, "of them are roots made for CUDA work outside any range"},
		{counts[importer.Exported], "left out: the program exported them itself"},
		{counts[importer.Unsampled], "left out: in unsampled traces (see --unsampled)"},
		{counts[importer.OtherTrace], "left out: in other traces (--trace)"},
		{counts[importer.TooShort], fmt.Sprintf("left out: shorter than %v (--min-duration)", im.filter.MinDuration)},
		{counts[importer.OverCap], fmt.Sprintf("left out: past %d spans in one trace (see --max-spans)", im.filter.MaxSpans)},
	} {
		if line.count > 0 {
			fmt.Fprintf(w, "%9d %s\n", line.count, line.what)
		}
	}
}
