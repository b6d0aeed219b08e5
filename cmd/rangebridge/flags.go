package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// withDoubleDashes rewrites Go-style flags, such as -json, as --json. It leaves alone a
// flag's value, and all that follows "--".
func withDoubleDashes(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := flags.Lookup(name)
		if flag != nil && !strings.HasPrefix(args[i], "--") {
			args[i] = "-" + args[i]
		}
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++ // the next argument is its value
		}
	}
	return args
}
