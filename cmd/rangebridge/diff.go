package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/compare"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
)

var diffCommand = command{
	usage: "diff [FLAGS] OLD NEW",
	about: `Prints what got slower from one run to another, the likeliest cause first. It compares
each name's self time for one request or step, so the runs may differ in length, and
marks with ~ what is within the noise.

` + aboutFiles,
	least: 2, most: 2,
	define: func(flags *pflag.FlagSet) func(context.Context, *console, []string) error {
		d := differ{noise: compare.DefaultNoise}
		flags.Var(&d.failOver, "fail-over", "exit with 1 if anything is slower by more than this, such as 10%, and beyond the noise")
		flags.Var(&d.noise, "noise", "take any change under this for noise; a lower --fail-over lowers it")
		flags.StringVar(&d.per, "per", "", "compare the time in each range of this `NAME`, and leave out the rest")
		flags.BoolVar(&d.json, "json", false, "write JSON, with times in nanoseconds")
		return func(ctx context.Context, c *console, args []string) error {
			d.gate = flags.Changed("fail-over")
			if d.gate && !flags.Changed("noise") {
				d.noise = min(d.noise, d.failOver)
			}
			return d.run(ctx, c, args[0], args[1])
		}
	},
}

type differ struct {
	failOver, noise share
	// gate says that failOver was given.
	gate, json bool
	per        string
}

func (d *differ) run(ctx context.Context, c *console, oldPath, newPath string) error {
	before, err := input.Profile(ctx, []string{oldPath}, c.progress)
	if err != nil {
		return err
	}
	after, err := input.Profile(ctx, []string{newPath}, c.progress)
	if err != nil {
		return err
	}
	input.GroupSerials(before, after)
	input.NameServices(before, after)
	result, err := compare.Profiles(before, after, compare.Options{Per: d.per, Noise: float64(d.noise)})
	if err != nil {
		return err
	}

	c.clearProgress()
	write := result.WriteText
	if d.json {
		write = result.WriteJSON
	}
	if err := write(c.stdout); err != nil || !d.gate {
		return err
	}
	return result.Check(float64(d.failOver))
}

// share is a flag that is typed as a percentage, and holds 0.1 for 10%.
type share float64

func (s *share) Type() string { return "PERCENT" }

// String gives "" for 0, which the help then does not show as a default.
func (s *share) String() string {
	if *s == 0 {
		return ""
	}
	return fmt.Sprintf("%g%%", 100*float64(*s))
}

func (s *share) Set(text string) error {
	digits, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	switch {
	case err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0):
		return errors.New("use a percentage, such as 10%")
	case !hasSign && percent > 0 && percent <= 1:
		return fmt.Errorf("say whether that is %g%% or %g%%", percent, 100*percent)
	}
	*s = share(percent / 100)
	return nil
}
