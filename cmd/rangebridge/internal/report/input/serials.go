package input

import (
	"regexp"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// number matches digits that are not part of a word, as those of "conv2d" and "fp16" are.
var number = regexp.MustCompile(`\b\d+\b`)

// minSerials is the fewest names that are taken for a series.
const minSerials = 5

// GroupSerials stands in for the guards that some files do not store. Names that differ
// only in their numbers get one guard, such as "step #", if there are more such names
// than each has calls. So "layer 1" to "layer 3", called in every step, stay apart.
// PyTorch's counters and the numbers of its steps are always dropped.
//
// If any of the profiles lacks guards, all are grouped by name in the same way.
func GroupSerials(profiles ...*profile.Profile) {
	namesOnly := false
	for _, p := range profiles {
		namesOnly = namesOnly || p.NamesOnly
	}
	if !namesOnly {
		return
	}
	series, patterns := map[string]bool{}, map[*profile.Kind]string{}
	for _, p := range profiles {
		findSeries(p, patterns, series)
	}
	for kind, pattern := range patterns {
		if series[pattern] {
			kind.Guard = pattern
		}
	}
}

// findSeries makes each kind's name its guard, adds its pattern to patterns, and notes
// in series the patterns that stand for one.
func findSeries(p *profile.Profile, patterns map[*profile.Kind]string, series map[string]bool) {
	callsOf := map[*profile.Kind]int64{}
	for i := range p.Ranges {
		callsOf[p.Ranges[i].Kind]++
	}
	names, calls, seen := map[string]int64{}, map[string]int64{}, map[string]bool{}
	for kind, n := range callsOf {
		kind.Guard, _ = pytorch.SplitName(kind.Name)
		if _, isStep := pytorch.Step(kind.Name); isStep {
			kind.Guard = pytorch.StepName
		}
		pattern := number.ReplaceAllLiteralString(kind.Guard, "#")
		patterns[kind] = pattern
		calls[pattern] += n
		if !seen[kind.Guard] {
			seen[kind.Guard] = true
			names[pattern]++
		}
	}
	for pattern, n := range names {
		if n >= minSerials && n*n > calls[pattern] {
			series[pattern] = true
		}
	}
}
