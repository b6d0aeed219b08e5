package main

import (
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRunAndShimRefuseBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"run":                         "the usage is",
		"run --ring-size lots true":   `--ring-size is "lots"`,
		"run --ring-size 100 true":    "from 4KiB to 1GiB",
		"run --ring-size 2,500k true": "write 2500 or 2.5",
		"run --max-threads 0 true":    "--max-threads is 0",
		"run -max-spans 0 -- true":    "--max-spans is 0",
		"run --min-duration -1s true": "--min-duration is -1s",
		"shim":                        "--output librangebridge.so",
	} {
		_, stderr := invoke(t, 2, strings.Fields(args)...)
		testtool.WantIn(t, stderr, want)
	}
}

func TestRingSizeIsRoundedUp(t *testing.T) {
	for text, want := range map[string]int{"4k": 4 << 10, "4096": 4 << 10, "1 mib": 1 << 20, "3MB": 4 << 20, "1GiB": 1 << 30, "1,5MiB": 2 << 20, "0,5 MiB": 1 << 19, "65,536": 1 << 16} {
		f := runFlags{ringSizeText: text}
		f.MaxSpans, f.Geometry.Rings = 1, 1
		if err := f.parse(); err != nil || f.Geometry.RingSize != want {
			t.Errorf("%q gives %d, %v", text, f.Geometry.RingSize, err)
		}
	}
}
