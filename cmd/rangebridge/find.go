package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/request"
)

// findVersion is the version of the JSON that find writes.
const findVersion = 1

var findCommand = command{
	usage: "find [FLAGS] REPORT [TRACE_ID | SPAN_ID | JAEGER_URL]",
	about: `Prints one request's ranges as a tree, with the GPU work under each, and follows
links into the batch that served it. With no id, lists the slowest root ranges.
REPORT is a .nsys-rep, which needs nsys on PATH, or its .sqlite export.`,
	least: 1, most: 2,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		var f finder
		flags.StringVar(&f.jaeger, "jaeger", "", "link sampled traces to the Jaeger at this `URL`")
		flags.IntVarP(&f.limit, "limit", "n", 20, "list this many root ranges")
		flags.BoolVar(&f.json, "json", false, "write JSON, with times in nanoseconds")
		return f.run
	},
}

type finder struct {
	jaeger string
	limit  int
	json   bool
}

func (f *finder) run(ctx context.Context, c *console, args []string) error {
	id, err := f.check(args)
	if err != nil {
		return usageError{err}
	}
	report, err := nsight.Open(ctx, args[0], c.progress)
	if err != nil {
		return err
	}
	defer report.Close()

	var nodes []*request.Node
	var total int
	listing := len(args) == 1
	if listing {
		nodes, total, err = request.Slowest(ctx, report, f.limit)
	} else if nodes, err = request.Tree(ctx, report, id); err == nil && len(nodes) == 0 {
		err = errors.New("that id belongs to CUDA work outside any range")
	}
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Sampled && f.jaeger != "" {
			n.URL = f.jaeger + "/trace/" + n.TraceID
		}
	}

	c.clearProgress()
	switch {
	case f.json:
		encoder := json.NewEncoder(c.stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(struct {
			Version int             `json:"version"`
			Roots   int             `json:"root_count"`
			Ranges  []*request.Node `json:"ranges"`
		}{findVersion, max(total, len(nodes)), nodes})
	case listing:
		return request.PrintList(c.stdout, nodes, total)
	default:
		return request.PrintTree(c.stdout, nodes)
	}
}

func (f *finder) check(args []string) (nsight.ID, error) {
	if f.limit < 1 {
		return nsight.ID{}, fmt.Errorf("--limit is %d; use 1 or more", f.limit)
	}
	if f.jaeger != "" {
		if !strings.Contains(f.jaeger, "://") {
			f.jaeger = "http://" + f.jaeger
		}
		u, err := url.Parse(f.jaeger)
		if err != nil || u.Host == "" {
			return nsight.ID{}, errors.New("--jaeger is not a URL such as http://localhost:16686")
		}
		// People paste whichever page they have open.
		base, _, _ := strings.Cut(u.Path, "/trace/")
		u.Path, u.RawQuery, u.Fragment = strings.TrimSuffix(strings.TrimSuffix(base, "/"), "/search"), "", ""
		f.jaeger = u.String()
	}
	if len(args) == 1 {
		return nsight.ID{}, nil
	}
	return nsight.ParseID(args[1])
}
