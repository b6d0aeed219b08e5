package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/session"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// anyNumber is command.most for a command whose arguments are another command.
const anyNumber = math.MaxInt

var runCommand = command{
	usage: "run [FLAGS] -- COMMAND [ARGUMENTS]",
	about: `Runs a command as its NVTX and ITT tool, and sends the ranges of its native libraries,
and of its descendants', as OTLP spans while it runs. A range goes under the Go span or
traceparent that holds its thread, or under TRACEPARENT, or else starts a trace, to which
OTEL_TRACES_SAMPLER and SOT_KEEP apply. To get only the traces that are slow, stall or
hang, each with its culprit, set OTEL_TRACES_SAMPLER=always_off and SOT_KEEP=auto.
If a Go program dies, the spans that it had open are sent as unfinished.

The OTEL_EXPORTER_OTLP_* variables say where to send; the default is localhost:4317.
SOT_OUTPUT names a file to add to, in place of that default. --output overrules both.

The command has run's descriptors, terminal, process group and ignored signals, and gets
each signal once. It goes on if run is killed. Under systemd, one that notifies needs
NotifyAccess=all. When it ends, run sends what is left, until nothing has been taken for
SOT_SHUTDOWN_TIMEOUT or a further signal comes.

The exit status is the command's: run ends by the same HUP, INT, TERM or KILL, and gives
128 plus the number of another signal, or of any as process 1. It gives 127 or 126 if the
command is not found or cannot run, and 1 or 2 if run itself cannot start.`,
	least: 1, most: anyNumber,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var f runFlags
		flags.StringVarP(&f.Output, "output", "o", "", "empty this `FILE`, write OTLP JSON to it, one request a line, and send nothing; - is standard output")
		flags.StringVar(&f.Profile, "profile", "", "write `BASE`.summary.txt and BASE.chrome_timeline.json; send only if an OTEL_* variable says where")
		flags.DurationVar(&f.MinDuration, "min-duration", 0, "leave out ranges shorter than this, such as 50us")
		flags.IntVar(&f.MaxSpans, "max-spans", outbox.DefaultMaxSpans, "add at most this many spans to one trace: the first to end, or the longest if run kept it")
		flags.StringSliceVar(&f.Domains, "domain", nil, "take only these `DOMAINS`; * is any text, and NVTX's unnamed one is \""+relate.DefaultDomain+"\"")
		flags.StringSliceVar(&f.Excluded, "exclude-domain", nil, "leave out these `DOMAINS`, such as '*::create'")
		flags.StringVar(&f.ringSizeText, "ring-size", fmt.Sprintf("%dMiB", ring.DefaultRingSize>>20), "let each thread's ring grow to this `SIZE`, rounded up to a power of two")
		flags.IntVar(&f.Geometry.Rings, "max-threads", ring.DefaultRings, "take ranges from at most this many threads at once")
		flags.StringVar(&f.Shim, "shim", "", "use this `FILE` from \"rangebridge shim\", and compile nothing")
		return func(ctx context.Context, c *console, args []string) error {
			if err := f.parse(); err != nil {
				return usageError{err}
			}
			if err := canRun(); err != nil {
				return err
			}
			setGCPercent(100) // unlike a report, this heap is small objects that come and go
			f.NameSpans = input.UseLastNames
			status, err := session.Run(ctx, &f.Options, &session.Console{Stdout: c.stdout, Stderr: c.stderr, Warn: c.warn}, args)
			return cmp.Or[error](err, exitError(status))
		}
	},
}

type runFlags struct {
	session.Options
	ringSizeText string
}

// parse checks the flags, and reads the one that was given as text.
func (f *runFlags) parse() error {
	size, err := parseSize(f.ringSizeText)
	switch {
	case errors.Is(err, setting.ErrAmbiguous):
		return fmt.Errorf("--ring-size is %.40q: %w", f.ringSizeText, err)
	case err != nil || size <= ring.MinRingSize/2 || size > ring.MaxRingSize:
		return fmt.Errorf("--ring-size is %.40q; use a size from 4KiB to 1GiB", f.ringSizeText)
	case f.Geometry.Rings < 1 || f.Geometry.Rings > ring.MaxRings:
		return fmt.Errorf("--max-threads is %d; use 1 to %d", f.Geometry.Rings, ring.MaxRings)
	case f.MaxSpans < 1:
		return fmt.Errorf("--max-spans is %d; use 1 or more", f.MaxSpans)
	case f.MinDuration < 0:
		return fmt.Errorf("--min-duration is %v; use 0 or more", f.MinDuration)
	}
	f.Geometry.RingSize = 1 << bits.Len64(size-1)
	return nil
}

func canRun() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return errors.New("this command needs Linux on amd64 or arm64")
	}
	return nil
}

// exitError ends the command with another's status, and no message.
type exitError int

func (s exitError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
