package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/shim"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
)

var shimCommand = command{
	usage: "shim --output FILE",
	about: `Compiles the library that "rangebridge run" attaches to a command, for "run --shim FILE"
in an image with no C compiler. It uses the compiler in CC, or else cc. Compile it against
the image's kind of C library, in a version no newer than the image's.

With no --shim, run compiles it once, into ~/.cache/rangebridge or under XDG_CACHE_HOME.
If that is unset, root also puts a copy in /var/cache/rangebridge, for a command that
changes its user.`,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		output := flags.StringP("output", "o", "", "write the library to this `FILE`, such as "+shim.FileName)
		return func(ctx context.Context, _ *console, _ []string) error { return writeShim(ctx, *output) }
	},
}

func writeShim(ctx context.Context, path string) error {
	if path == "" || path == "-" {
		return usageError{errors.New("give a file for the library, as in --output " + shim.FileName)}
	}
	if err := canRun(); err != nil {
		return err
	}
	library, err := shim.Compile(ctx)
	if err != nil {
		return err
	}
	return atomicfile.WriteAll(atomicfile.File{Path: path, Public: true, Fill: func(w io.Writer) error {
		_, err := w.Write(library)
		return err
	}})
}
