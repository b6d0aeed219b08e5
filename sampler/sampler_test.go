package sampler_test

import (
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

var atInit = fmt.Sprint(sampler.Level(), sampler.SpanLevel())

func TestVariables(t *testing.T) {
	for i, c := range []struct {
		text string
		want int
		bad  bool
	}{
		{"3", 3, false}, {" 2 ", 2, false}, {`"2"`, 2, false}, {"'+4'\r", 4, false}, {"007", 7, false}, {"-1", -1, false},
		{"2 # stages, not 3", 2, false}, {"“2”\u00a0", 2, false}, {"1,5", 0, true},
		{"high", 0, true}, {"1.5", 0, true}, {"1 2", 0, true}, {"99999999999999999999", 0, true}, {"\x1b[2J", 0, true},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			want, warnings := fmt.Sprint(c.want, c.want), []string(nil)
			if c.bad {
				want, warnings = fmt.Sprint(0, sampler.NoLimit), []string{sampler.EnvVar + `="`, sampler.SpanEnvVar + `="`}
			}
			testtool.Run(t, func() {
				if atInit != want {
					t.Errorf("%q gives levels %s, want %s", c.text, atInit, want)
				}
			}, testtool.Env(sampler.EnvVar+"="+c.text, sampler.SpanEnvVar+"="+c.text)).WantWarnings(t, warnings...)
		})
	}
}

func TestDefaults(t *testing.T) {
	testtool.Run(t, func() {
		if want := fmt.Sprint(0, sampler.NoLimit); atInit != want || sampler.Enabled(1) || !sampler.Enabled(0) {
			t.Errorf("levels are %s, want %s", atInit, want)
		}
	}).WantWarnings(t)
}
