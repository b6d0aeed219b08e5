package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestDiffFindsASlowerKernel(t *testing.T) {
	before, after := training(t, 6, 100), training(t, 9, 150)
	text, _ := invoke(t, 0, "diff", before, after)
	testtool.WantIn(t, text, "Verdict\ncublas (GPU)       0.1000      0.1500     +0.0500    +50.0%  step #  slower\n", "6 → 9  ~\n")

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
	testtool.Want(t, "JSON", fmt.Sprint(got), "{1 [{cublas gpu slower 50000} {step # self noise 1500} {cublas self noise 0} {warm up gpu noise 0}]}")

	invoke(t, 0, "diff", "--fail-over", "10%", after, before)
	invoke(t, 0, "diff", "--fail-over", " 60 %", before, after)
	invoke(t, 0, "diff", "--fail-over", "10", "--noise", "70%", before, after)
}

func TestALowLimitLowersTheNoise(t *testing.T) {
	invoke(t, 1, "diff", "--fail-over=5%", training(t, 6, 500), training(t, 6, 540))
}

func TestDiffRefusesAnUnclearLimit(t *testing.T) {
	for limit, want := range map[string]string{"0.1": "0.1% or 10%", "-5%": "a percentage", "NaN": "a percentage"} {
		_, stderr := invoke(t, 2, "diff", "--fail-over", limit, "old", "new")
		testtool.WantIn(t, stderr, want)
	}
}

// unguarded makes a report of turns in which a helper launches kernels of some length, in µs,
// after a warm-up. If hasSteps is set, another thread has a range for each turn.
func unguarded(t *testing.T, hasSteps bool, turns, launches, length int) string {
	statements := []string{helper.Kernel("warm up", 1, 2, 900)}
	for i := range turns {
		at := 1000 * (i + 1)
		if hasSteps {
			statements = append(statements, goThread.Push("step", at, at+900))
		}
		for n := range launches {
			statements = append(statements, helper.Kernel("gemm", at+2*n, at+10+300*n, at+10+300*n+length))
		}
	}
	return nsighttest.Write(t, statements...)
}

func TestDiffComparesWorkOutsideAnyRange(t *testing.T) {
	for _, hasSteps := range []bool{true, false} {
		before := unguarded(t, hasSteps, 8, 1, 100)
		text, stderr := invoke(t, 1, "diff", "--fail-over", "10%", before, unguarded(t, hasSteps, 24, 1, 150))
		testtool.WantIn(t, strings.Join(strings.Fields(text), " "), "gemm (GPU) 0.1000 0.1500 +0.0500 +50.0% launch slower", "warm up (GPU) 0.8980 0.8980")
		testtool.WantIn(t, stderr, "(GPU) is slower (+50.0%)")
		invoke(t, 0, "diff", "--fail-over", "10%", before, unguarded(t, hasSteps, 24, 1, 100))
		invoke(t, 0, "diff", "--fail-over", "10%", unguarded(t, hasSteps, 24, 1, 100), before)
	}

	before, more := unguarded(t, true, 8, 1, 100), unguarded(t, true, 8, 3, 100)
	text, stderr := invoke(t, 1, "diff", "--fail-over", "10%", before, more)
	testtool.WantIn(t, text+stderr, "(outside any range) (GPU) is slower (+200.0%)", "calls 1 → 3")
	invoke(t, 0, "diff", "--fail-over", "10%", "--per", "step", before, more)
}

// manyKernels makes a report of turns that launch 200 kernels, whose lengths are in µs. If inRanges
// is set, each turn is a range, and so is each launch.
func manyKernels(t *testing.T, inRanges bool, turns int, length func(kernel int) int) string {
	var statements []string
	for turn := range turns {
		begin := 100_000 * (turn + 1)
		if inRanges {
			statements = append(statements, goThread.Push("step", begin, begin+90_000))
		}
		for i := range 200 {
			name, at := fmt.Sprintf("%c%c", 'a'+i/26, 'a'+i%26), begin+400*i+1
			if inRanges {
				statements = append(statements, goThread.Push(name, at, at+20))
			}
			statements = append(statements, goThread.Kernel(name, at+1, at+10, at+10+length(i)))
		}
	}
	return nsighttest.Write(t, statements...)
}

func TestDiffAddsUpKernelsThatAreEachMinor(t *testing.T) {
	testtool.Slow(t)
	for total, inRanges := range map[string]bool{"(GPU work outside any range)": false, "(GPU work of ranges)": true} {
		before := manyKernels(t, inRanges, 2, func(int) int { return 100 })
		slower := manyKernels(t, inRanges, 3, func(int) int { return 180 })
		_, stderr := invoke(t, 1, "diff", "--fail-over", "10%", before, slower)
		testtool.WantIn(t, stderr, total+" is slower (+80.0%)")
		text, _ := invoke(t, 0, "diff", "--fail-over", "10%", slower, before)
		testtool.WantIn(t, strings.Join(strings.Fields(text), " "), "-44.4%", " faster")
		invoke(t, 0, "diff", "--fail-over", "10%", before, manyKernels(t, inRanges, 3, func(i int) int { return 60 + i%2*85 }))
	}
}
