package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/profile/pprof"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
)

var summaryCommand = command{
	usage: "summary [FLAGS] FILE...",
	about: `Prints where the time went: a row for each guard or name, with its calls, times, p50,
p99 and slowest trace, and the GPU time and top kernels where there are any.

` + aboutFiles,
	least: 1, most: anyNumber - 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var s summarizer
		flags.StringVar(&s.table.SortKey, "sort", "total", "sort by this `COLUMN`: "+strings.Join(summary.SortKeys, ", "))
		flags.BoolVar(&s.table.Tree, "tree", false, "put children under their parents")
		flags.BoolVar(&s.table.EachName, "each-name", false, `keep apart names such as "step 1" and "step 2"`)
		flags.StringVar(&s.pprof, "pprof", "", "also write this `FILE` for go tool pprof, which draws flame graphs")
		flags.BoolVar(&s.json, "json", false, "write JSON, with times in nanoseconds")
		return s.run
	},
}

type summarizer struct {
	table summary.Options
	pprof string
	json  bool
}

func (s *summarizer) run(ctx context.Context, c *console, args []string) error {
	if err := s.parse(args); err != nil {
		return usageError{err}
	}
	p, err := input.Profile(ctx, args, c.progress)
	if err != nil {
		return err
	}
	input.GroupSerials(p)
	input.NameServices(p)
	c.clearProgress()
	if s.pprof != "" {
		if err := atomicfile.Write(s.pprof, func(w io.Writer) error { return pprof.Write(w, p, s.table.EachName) }); err != nil {
			return err
		}
	}
	if s.json {
		return summary.WriteJSON(c.stdout, p, s.table)
	}
	return summary.Write(c.stdout, p, s.table)
}

// parse checks the flags.
func (s *summarizer) parse(paths []string) error {
	s.table.SortKey = strings.ToLower(strings.TrimSpace(s.table.SortKey))
	if !slices.Contains(summary.SortKeys, s.table.SortKey) {
		return fmt.Errorf("--sort is %.40q; use one of %s", s.table.SortKey, strings.Join(summary.SortKeys, ", "))
	}
	if isAmong(s.pprof, paths) {
		return errors.New("--pprof names the file that is read; give it another")
	}
	return nil
}
