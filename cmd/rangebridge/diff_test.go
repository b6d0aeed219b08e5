package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestDiffFindsASlowerKernel(t *testing.T) {
	before, after := training(t, 6, 100), training(t, 9, 150)
	text, _ := invoke(t, 0, "diff", before, after)
	testtool.WantIn(t, text, "Verdict\ncublas (GPU)      0.1000      0.1500     +0.0500    +50.0%  step #  slower\n", "6 → 9  ~\n")

	text, stderr := invoke(t, 1, "diff", "--json", "--fail-over", "10%", before, after)
	testtool.WantIn(t, stderr, "cublas (GPU) is slower (+50.0%), which is over the limit of 10%")
	var got struct {
		Version int
		Rows    []struct {
			Name, Measure, Verdict string
			Change                 int64 `json:"change_ns"`
		}
	}
	testtool.Want(t, "error", json.Unmarshal([]byte(text), &got), nil)
	testtool.Want(t, "JSON", fmt.Sprint(got), "{1 [{cublas gpu slower 50000} {step # self noise 1500} {cublas self noise 0}]}")

	invoke(t, 0, "diff", "--fail-over", "10%", after, before)
	invoke(t, 0, "diff", "--fail-over", " 60 %", before, after)
	invoke(t, 0, "diff", "--fail-over", "10", "--noise", "70%", before, after)
}

func TestALowLimitLowersTheNoise(t *testing.T) {
	invoke(t, 1, "diff", "--fail-over=5%", training(t, 6, 500), training(t, 6, 540))
}

func TestDiffRefusesAnUnclearLimit(t *testing.T) {
	for limit, want := range map[string]string{"0.1": "0.1% or 10%", "-5%": "a percentage", "NaN": "a percentage", "1,5%": "a percentage"} {
		_, stderr := invoke(t, 2, "diff", "--fail-over", limit, "old", "new")
		testtool.WantIn(t, stderr, want)
	}
}
