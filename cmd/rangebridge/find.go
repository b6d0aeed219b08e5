package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/request"
)

var findCommand = command{
	usage: "find [FLAGS] FILE... [ID]",
	about: `Prints one request's ranges as a tree, with the marks, errors and GPU work in each,
and follows links into the batch that served it. With no ID, lists the slowest root
ranges. ID is a trace id or a span id, or any text that holds one, such as a URL or
a header from Jaeger, Grafana, Zipkin, X-Ray, Google Cloud or Datadog. Text with two
trace ids is refused.

` + aboutFiles,
	least: 1, most: anyNumber - 1,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var f finder
		flags.StringVar(&f.name, "name", "", "list the slowest ranges of this `NAME`, at any depth; with an ID, in that trace")
		flags.StringVar(&f.jaeger, "jaeger", "", "link sampled and kept traces to the Jaeger at this `URL`")
		flags.IntVarP(&f.limit, "limit", "n", 20, "list this many ranges")
		flags.BoolVar(&f.json, "json", false, "write JSON, with times in nanoseconds")
		return f.run
	},
}

type finder struct {
	name, jaeger string
	limit        int
	json         bool
	// id is zero if none was given.
	id nsight.ID
}

func (f *finder) run(ctx context.Context, c *console, args []string) error {
	paths, err := f.parse(args)
	if err != nil {
		return usageError{err}
	}
	report, err := input.Report(ctx, paths, c.progress)
	if err != nil {
		return err
	}
	defer report.Close()
	report.AddUnrecorded()
	answer, err := f.ask(ctx, report)
	if err != nil {
		return err
	}
	if f.jaeger != "" {
		answer.LinkToJaeger(f.jaeger)
	}

	c.clearProgress()
	write := answer.WriteText
	if f.json {
		write = answer.WriteJSON
	}
	if err := write(c.stdout); err != nil {
		return err
	}
	for _, note := range answer.Notes {
		c.warn(note)
	}
	return nil
}

func (f *finder) ask(ctx context.Context, report *nsight.Report) (*request.Answer, error) {
	switch {
	case f.name != "":
		return request.SlowestNamed(ctx, report, f.name, f.id, f.limit)
	case f.id != nsight.ID{}:
		return request.Tree(ctx, report, f.id)
	default:
		return request.Slowest(ctx, report, f.limit)
	}
}

// parse checks the flags. It takes the last of several arguments for the id, unless that names a file.
func (f *finder) parse(args []string) (paths []string, err error) {
	if f.limit < 1 {
		return nil, fmt.Errorf("--limit is %d; use 1 or more", f.limit)
	}
	if f.jaeger != "" {
		if f.jaeger, err = jaegerBase(f.jaeger); err != nil {
			return nil, err
		}
	}
	last := len(args) - 1
	if info, err := os.Stat(args[last]); last == 0 || err == nil && !info.IsDir() {
		return args, nil
	}
	if f.id, err = nsight.ParseID(args[last]); err != nil {
		return nil, fmt.Errorf("%w; nor is it a file", err)
	}
	return args[:last], nil
}

// jaegerBase returns the URL of Jaeger itself, from that of whichever page was open.
func jaegerBase(page string) (string, error) {
	if !strings.Contains(page, "://") {
		page = "http://" + page
	}
	u, err := url.Parse(page)
	if err != nil || u.Host == "" {
		return "", errors.New("--jaeger is not a URL such as http://localhost:16686")
	}
	base, _, _ := strings.Cut(u.Path, "/trace/")
	u.Path, u.RawQuery, u.Fragment = strings.TrimSuffix(strings.TrimSuffix(base, "/"), "/search"), "", ""
	return u.String(), nil
}
