package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

const overview = `Usage: rangebridge COMMAND [FLAGS] [ARGUMENTS]

Reads spans, profiles and Nsight reports, and sends native ranges to Jaeger or Tempo.

Commands:
  view     write a page that says which requests were slow, and why
  find     show one request's ranges, or list the slowest
  summary  say where the time went
  diff     say what got slower from one run to another
  import   send native ranges and GPU work to the collector, under their Go spans
  run      run a command, and send its native ranges to the collector as they end
  shim     write the library that run attaches, for an image with no C compiler
  doctor   say what a program would record here, and if nothing, why
  version  print the version

Run "rangebridge COMMAND --help" for more. The exit status is 0 on success, 1 on
failure, 2 for wrong usage and 130 after an interrupt.
`

// aboutFiles ends the help of each command that reads them.
const aboutFiles = `A file is OTLP JSON, Jaeger's JSON or any program's Chrome timeline, gzipped or not; or
a .nsys-rep, which needs nsys on PATH, or its .sqlite export.`

// command is one subcommand. define adds its flags, and returns its body.
type command struct {
	usage, about string
	least, most  int // arguments
	define       func(*pflag.FlagSet) func(ctx context.Context, c *console, args []string) error
}

var commands = map[string]command{
	"find": findCommand, "import": importCommand, "run": runCommand, "shim": shimCommand, "doctor": doctorCommand,
	"summary": summaryCommand, "diff": diffCommand, "view": viewCommand,
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func main() {
	setGCPercent(20) // a report is a few large slices, which would cost too much to double
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// setGCPercent yields to GOGC.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, overview)
		return 2
	}
	if args[0] == "help" && len(args) > 1 {
		args = []string{args[1], "--help"}
	}
	c := newConsole(stdout, stderr)
	var err error
	hint := "rangebridge --help"
	switch cmd, known := commands[args[0]]; {
	case known:
		hint = "rangebridge " + args[0] + " --help"
		err = cmd.run(ctx, c, args[1:])
	case args[0] == "help" || args[0] == "-h" || args[0] == "--help" || args[0] == "-help":
		_, err = fmt.Fprint(stdout, overview)
	case args[0] == "version" || args[0] == "--version" || args[0] == "-version":
		_, err = fmt.Fprintln(stdout, "rangebridge", version())
	default:
		err = usageError{fmt.Errorf("unknown command %.40q; use view, find, summary, diff, import, run, shim or doctor", args[0])}
	}
	c.clearProgress()
	var status exitError
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	for line := range strings.Lines(err.Error()) {
		c.warn(strings.TrimSuffix(line, "\n"))
	}
	switch {
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "Run %q for usage.\n", hint)
		return 2
	case ctx.Err() != nil:
		return 130
	default:
		return 1
	}
}

func (cmd command) run(ctx context.Context, c *console, args []string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetInterspersed(cmd.most != anyNumber)
	body := cmd.define(flags)
	help := flags.BoolP("help", "h", false, "print this help")
	err := parseFlags(flags, args)
	switch {
	case err != nil:
		return usageError{err}
	case *help:
		_, err := fmt.Fprintf(c.stdout, "Usage: rangebridge %s\n\n%s\n\nFlags:\n%s", cmd.usage, cmd.about, flags.FlagUsagesWrapped(90))
		return err
	case flags.NArg() < cmd.least || flags.NArg() > cmd.most:
		return usageError{fmt.Errorf("got %d arguments, but the usage is: rangebridge %s", flags.NArg(), cmd.usage)}
	case cmd.most == anyNumber:
		return body(ctx, c, args[len(args)-flags.NArg():]) // as typed
	default:
		return body(ctx, c, flags.Args())
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown)"
}
