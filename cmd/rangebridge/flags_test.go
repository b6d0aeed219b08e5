package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"run min-duration 0,5ms": "500µs", "import min-duration 1 sec": "1s", "run max-spans 10,000": "10000", "find limit 010": "10",
		"diff fail-over 1,5 %": "1.5%", "diff noise 20": "20%", "find name 1,5 # s": "1,5 # s",

		"run min-duration 2,500us": `--min-duration is "2,500us": it could mean two things; for 2,500 write 2500 or 2.5`,
		"import min-duration 50":   `--min-duration is "50": use a number and a unit, such as 250ms or 1.5s`,
		"import rate 1.000":        `--rate is "1.000": use a whole number`,
		"diff fail-over 1,500%":    `--fail-over is "1,500%": it could mean two things; for 1,500 write 1500 or 1.5`,
		"diff fail-over 0,1":       `invalid argument "0.1" for "--fail-over" flag: say whether that is 0.1% or 10%`,
	} {
		words := strings.SplitN(typed, " ", 3)
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		commands[words[0]].define(flags)
		var got any = flags.Lookup(words[1]).Value
		if err := parseFlags(flags, []string{"-" + words[1], words[2]}); err != nil {
			got = err
		}
		testtool.Want(t, typed, fmt.Sprint(got), want)
	}
}
