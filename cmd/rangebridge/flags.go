package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// parseFlags is flags.Parse for arguments as people type them.
func parseFlags(flags *pflag.FlagSet, args []string) error {
	return flags.ParseAll(withDoubleDashes(flags, args), func(flag *pflag.Flag, text string) error {
		clean, err := cleanValue(flag.Value.Type(), text)
		if err != nil {
			return fmt.Errorf("--%s is %.40q: %w", flag.Name, text, err)
		}
		return flags.Set(flag.Name, clean)
	})
}

// cleanValue rewrites a value in the form that a flag of its type reads. pflag would take 010 for 8.
func cleanValue(flagType, text string) (string, error) {
	switch flagType {
	case "int":
		n, err := setting.Int(text)
		return strconv.Itoa(n), err
	case "duration":
		d, err := setting.Duration(text)
		return d.String(), err
	case "PERCENT":
		digits := strings.TrimSuffix(setting.Bare(text), "%")
		n, err := setting.Number(digits)
		if err != nil && !errors.Is(err, setting.ErrAmbiguous) {
			return text, nil // the flag has the better message
		}
		return strconv.FormatFloat(n, 'f', -1, 64) + setting.Bare(text)[len(digits):], err
	default:
		return text, nil
	}
}

// parseSize reads a number of bytes, such as 65,536, 64k or 1,5 MiB.
func parseSize(text string) (uint64, error) {
	text = setting.Bare(text)
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := text[len(digits):]
	// A number of bytes is whole, so its commas are not decimal.
	if n, err := setting.Int(digits); err == nil && (unit == "" || strings.EqualFold(unit, "B")) {
		digits = strconv.Itoa(n)
	}
	n, err := setting.Number(digits)
	if err != nil {
		return 0, err
	}
	return humanize.ParseBytes(strconv.FormatFloat(n, 'f', -1, 64) + unit)
}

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
