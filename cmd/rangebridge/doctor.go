package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/doctor"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
)

var doctorCommand = command{
	usage: "doctor [BINARY]",
	about: `Says what a program started with this environment would record, and gives a fix for
each problem. It reads BINARY without running it, and sends the configured
endpoint one request with no spans. The exit status is 1 if there is a problem.`,
	least: 0, most: 1,
	define: func(*pflag.FlagSet) func(context.Context, *console, []string) error { return runDoctor },
}

func runDoctor(ctx context.Context, c *console, args []string) error {
	diag.SetHandler(func(error) {}) // the findings say the same, with a fix
	findings, err := doctor.Examine(ctx, append(args, "")[0])
	if err != nil {
		return err
	}
	problems := 0
	for _, f := range findings {
		verdict, advice := "ok", "hint"
		if f.Problem {
			verdict, advice = "PROBLEM", "fix"
			problems++
		}
		fmt.Fprintf(c.stdout, "%-8s %-11s %s\n", verdict, f.Topic, names.Printable(f.Text))
		if f.Fix != "" {
			fmt.Fprintf(c.stdout, "%-20s %s: %s\n", "", advice, f.Fix)
		}
	}
	if problems > 0 {
		return fmt.Errorf("problems found: %d", problems)
	}
	return nil
}
