package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/importer"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

var importCommand = command{
	usage: "import [FLAGS] REPORT",
	about: `Sends what only Nsight saw as OTLP spans, under the Go spans that caused it: native
libraries' ranges, CUDA calls, kernels, graphs, copies and memsets. With no Go span
above it, a top-level range starts a trace. A second import makes the same ids.
The OTEL_EXPORTER_OTLP_* variables say where to send; the default is localhost:4317.`,
	least: 1, most: 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var f importFlags
		flags.StringVarP(&f.Output, "output", "o", "", "write OTLP JSON to this `FILE`, one request a line, and send nothing; - is standard output")
		flags.StringVar(&f.traceText, "trace", "", "import only the trace of this `ID`, URL or header, sampled or not")
		flags.BoolVar(&f.Filter.Unsampled, "unsampled", false, "also import unsampled traces, with their Go spans")
		flags.DurationVar(&f.Filter.MinDuration, "min-duration", 0, "leave out events shorter than this, such as 50us")
		flags.IntVar(&f.Filter.MaxSpans, "max-spans", outbox.DefaultMaxSpans, "add at most this many spans to one trace, keeping the longest")
		flags.IntVar(&f.Rate, "rate", 0, "send at most this many `SPANS` a second; 0 is no limit")
		flags.StringVar(&f.startText, "start-time", "", "take this `TIME` for the start of the capture, such as "+importer.ExampleTime)
		return f.run
	},
}

type importFlags struct {
	importer.Options
	traceText, startText string
}

func (f *importFlags) run(ctx context.Context, c *console, args []string) error {
	if err := f.parse(args[0]); err != nil {
		return usageError{err}
	}
	return importer.Import(ctx, args[0], f.Options, importer.Console{Stdout: c.stdout, Stderr: c.stderr, Warn: c.warn, Progress: c.progress, ClearProgress: c.clearProgress})
}

// parse checks the flags, and reads those that were given as text.
func (f *importFlags) parse(input string) (err error) {
	in, _ := os.Stat(input) // Open has the better message
	out, _ := os.Stat(f.Output)
	switch {
	case os.SameFile(in, out):
		return errors.New("--output is the report itself; choose another file")
	case f.Filter.MaxSpans < 1:
		return fmt.Errorf("--max-spans is %d; use 1 or more", f.Filter.MaxSpans)
	case f.Filter.MinDuration < 0:
		return fmt.Errorf("--min-duration is %v; use 0 or more", f.Filter.MinDuration)
	case f.Rate < 0:
		return fmt.Errorf("--rate is %d; use 1 or more spans a second, or 0 for no limit", f.Rate)
	}
	if f.startText != "" {
		f.Start, err = parseStartTime(f.startText)
	}
	if err == nil && f.traceText != "" {
		f.Trace = new(nsight.ID)
		*f.Trace, err = nsight.ParseID(f.traceText)
	}
	return err
}

// parseStartTime reads an RFC 3339 time, in which a space may stand for the T.
func parseStartTime(text string) (time.Time, error) {
	start, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(setting.Unquote(text)), " ", "T", 1))
	// OTLP counts nanoseconds from 1970.
	if err != nil || start.Unix() <= 0 || start.Year() > 2200 {
		return start, fmt.Errorf("--start-time is %.60q; give a date, a time and a zone, such as %s", text, importer.ExampleTime)
	}
	return start, nil
}
