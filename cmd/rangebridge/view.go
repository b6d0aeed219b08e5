package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/view"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
)

var viewCommand = command{
	usage: "view [FLAGS] FILE...",
	about: `Writes one HTML page that groups requests by their culprit, and shows each as a
waterfall. The page needs no server and loads nothing. The files of several processes
are joined by trace id. With no --output, it writes a private file, prints the path,
and opens it if there is a display.

` + aboutFiles,
	least: 1, most: anyNumber - 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var v viewer
		flags.StringVarP(&v.output, "output", "o", "", "write the page to this `FILE`, or to standard output for -, and do not open it")
		return v.run
	},
}

type viewer struct{ output string }

func (v *viewer) run(ctx context.Context, c *console, paths []string) error {
	if isAmong(v.output, paths) {
		return usageError{errors.New("--output names a file that is read; give it another")}
	}
	p, err := input.Joined(ctx, paths, c.progress)
	if err != nil {
		return err
	}
	input.GroupSerials(p)
	c.progress("finding the culprits", 0, 0)
	page, err := view.New(ctx, p, paths)
	if err != nil {
		return err
	}
	c.clearProgress()
	for _, note := range page.Notes() {
		c.warn(note)
	}
	return v.write(c, page)
}

func (v *viewer) write(c *console, page *view.Page) (err error) {
	path := v.output
	switch path {
	case "-":
		return page.Write(c.stdout)
	case "":
		path, err = page.WriteTemporary()
	default:
		err = atomicfile.Write(path, page.Write)
	}
	if err != nil {
		return err
	}
	if v.output == "" {
		if err := view.Open(path); err != nil {
			c.warn("open the page yourself, as no browser could be started: " + err.Error())
		}
	}
	_, err = fmt.Fprintln(c.stdout, path)
	return err
}

// isAmong reports whether writing to output would replace one of the paths.
func isAmong(output string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return sameFile(path, output) })
}

// sameFile is false if either is missing. Reading or writing it has the better message.
func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
