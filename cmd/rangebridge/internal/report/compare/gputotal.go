package compare

import (
	"math"
	"slices"
)

// Many kernels that are each too small to judge can add up to a slower run, and a request's
// length need not show it, since launches do not wait. So the GPU rows have totals of their own.

// The names of the totals.
const (
	launchedTotal = "(GPU work of ranges)"
	outsideTotal  = "(GPU work outside any range)"
)

// gpuTotal adds up the GPU rows that both runs have, each as often as the new run has it, and
// spreads that over the new run's units. It returns no row if there are too few to judge.
func gpuTotal(name, per string, rows []*Row, old, current *run, noise float64) []*Row {
	var before, growth float64
	var changes []float64
	for _, row := range rows {
		if row.Measure == gpuTime && row.Name != outsideName && row.Verdict != New && row.Verdict != Vanished {
			before += float64(row.Old) * float64(row.newUnits)
			growth += row.addedTime()
			changes = append(changes, row.addedTime())
		}
	}
	if len(changes) < minUnits || before == 0 {
		return nil
	}
	units, relative := float64(len(current.units)), growth/before
	total := &Row{
		Name: name, Measure: wholeTime, Per: per, Verdict: Noise, Relative: &relative, OldCalls: 1, NewCalls: 1,
		Old: int64(math.Round(before / units)), New: int64(math.Round((before + growth) / units)),
		whole: before / units, oldUnits: len(old.units), newUnits: len(current.units),
	}
	total.Change = total.New - total.Old
	verdict, least := Slower, noise*before
	if growth < 0 {
		verdict, least = Faster, noise*(before+growth)
		for i := range changes {
			changes[i] = -changes[i]
		}
	}
	if math.Abs(growth) > least && growTogether(changes, least/2) {
		total.Verdict = verdict
	}
	return []*Row{total}
}

// growTogether reports whether changes add up to over least, and to over twice the standard error that
// they would have if each were as likely to be a fall. One stall never does. Up to three of the
// largest may be set aside, so that they do not hide the rest.
func growTogether(changes []float64, least float64) bool {
	const setAside = 3
	slices.Sort(changes)
	var sum, squares float64
	for i, change := range changes {
		sum, squares = sum+change, squares+change*change
		if len(changes)-1-i <= setAside && sum > max(least, 2*math.Sqrt(squares)) {
			return true
		}
	}
	return false
}
