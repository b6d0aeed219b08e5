// Package compare says what got slower from one profile to another.
//
// Each profile is cut into units, which are requests or steps. A row compares one name's
// self time in a unit, on average over the kinds of unit in which the name is found.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// Options shapes a comparison.
type Options struct {
	// Per names the ranges that are the units. If it is "", they are the steps where
	// both profiles have any, and else the requests.
	Per string
	// Noise is the least change that counts, where 0.1 is 10%.
	Noise float64
}

// Verdict says what became of a name.
type Verdict string

// The verdicts.
const (
	Slower   Verdict = "slower"
	Faster   Verdict = "faster"
	Noise    Verdict = "noise"
	New      Verdict = "new"
	Vanished Verdict = "vanished"
)

// perRequest is the Per of a row that covers several kinds of unit.
const perRequest = "request"

// Row compares one time. Times are in nanoseconds for each unit.
type Row struct {
	Name    string  `json:"name"`
	Measure measure `json:"measure"`
	// Per is the kind of unit, or "request" if the name is found in several. It is
	// "launch" for a kernel that was launched outside any range.
	Per     string  `json:"per"`
	Verdict Verdict `json:"verdict"`
	Old     int64   `json:"old_ns"`
	New     int64   `json:"new_ns"`
	Change  int64   `json:"change_ns"`
	// Relative is Change over Old, and nil if Old is 0.
	Relative *float64 `json:"relative,omitempty"`
	OldCalls float64  `json:"old_calls"`
	NewCalls float64  `json:"new_calls"`
	// WaitsFor names a slower row whose change probably caused this one's.
	WaitsFor string `json:"waits_for,omitempty"`

	// whole is the mean length of the row's units, in the old run if it has any.
	whole float64
	// oldUnits and newUnits are the numbers of units that Old and New are spread over.
	oldUnits, newUnits   int
	oldSeries, newSeries *series
	kinds                map[string]bool
}

// Result is a comparison.
type Result struct {
	// Rows has the names, the likeliest cause of a slowdown first.
	Rows []*Row `json:"rows"`
	// Totals has the whole length of each kind of unit, and the sums of the GPU rows.
	Totals []*Row   `json:"totals"`
	Notes  []string `json:"notes,omitempty"`
}

// Profiles compares two runs. It fails if either has nothing to compare.
func Profiles(before, after *profile.Profile, o Options) (*Result, error) {
	bySteps := o.Per == "" && len(before.Steps) > 0 && len(after.Steps) > 0
	longest := findLongestCalls(before, after)
	old, current := newRun(before, longest, bySteps, o.Per), newRun(after, longest, bySteps, o.Per)
	var oldWork, newWork []profile.DeviceWork
	if o.Per == "" {
		oldWork, newWork = workOutside(before), workOutside(after)
	}
	onlyWork := len(before.Ranges)+len(after.Ranges) == 0 && len(oldWork) > 0 && len(newWork) > 0
	if err := cmp.Or(old.check("OLD", o.Per), current.check("NEW", o.Per)); err != nil && !onlyWork {
		return nil, err
	}
	result := &Result{Totals: []*Row{}, Notes: append(old.notes("OLD"), current.notes("NEW")...)}
	if onlyWork {
		result.Notes = append(result.Notes, "With no requests or steps to count by, a kernel that is launched more often is no slower.")
	}
	old.addOutside(oldWork)
	current.addOutside(newWork)
	for _, row := range newRows(old, current, o.Noise) {
		if row.Measure == wholeTime {
			result.Totals = append(result.Totals, row)
		} else {
			result.Rows = append(result.Rows, row)
		}
	}
	per := perRequest
	if len(current.counts) == 1 {
		per = current.units[0].kind
	}
	result.Totals = append(result.Totals, gpuTotal(launchedTotal, per, result.Rows, old, current, o.Noise)...)
	oldLaunches, launches := newLaunches(before, oldWork), newLaunches(after, newWork)
	kernels := newRows(oldLaunches, launches, o.Noise)
	for _, row := range kernels {
		row.Per, result.Rows = perLaunch, append(result.Rows, row)
	}
	result.Totals = append(result.Totals, gpuTotal(outsideTotal, perLaunch, kernels, oldLaunches, launches, o.Noise)...)
	slices.SortFunc(result.Totals, byConcern)
	slices.SortFunc(result.Rows, byConcern)
	putCausesFirst(result.Rows, current)
	result.Notes = append(result.Notes, unsureNotes(slices.Concat(result.Rows, result.Totals), o.Noise)...)
	return result, nil
}

// unsureNotes names the first row in which the noise hides a change of over least of the request.
func unsureNotes(rows []*Row, least float64) []string {
	i := slices.IndexFunc(rows, func(r *Row) bool {
		return r.Verdict == Noise && math.Abs(float64(r.Change)) > min(max(least, smallShare), 0.25)*r.whole
	})
	if i < 0 {
		return nil
	}
	row, cause := rows[i], ""
	which, grown := "NEW", row.newSeries
	if row.Change < 0 {
		which, grown = "OLD", row.oldSeries
	}
	if grown != nil { // a sum of GPU rows has no series
		if s := grown.stalls(); float64(s.worst) > math.Abs(row.addedTime())/2 {
			cause = fmt.Sprintf("Most of that is one stall, at %s ms in %s. ", ms("%.3f", int64(s.worstAt)), which)
		}
	}
	return []string{fmt.Sprintf("%s changed by %s, but varies too much within the runs to tell. %s"+
		"Record for longer, or on a quieter machine.", row.title(), row.percent(), cause)}
}

func (r *run) check(which, per string) error {
	switch {
	case len(r.Ranges) == 0:
		return errors.New(strings.Join(append([]string{which + " has no ranges."}, r.Notes...), " "))
	case len(r.units) == 0 && per != "":
		return fmt.Errorf("%s has no whole range named %.100q; run summary to list what is there", which, per)
	case !slices.ContainsFunc(r.unitOf, func(u int32) bool { return u != profile.None }):
		return fmt.Errorf("%s has no request or step that began and ended inside it; record for longer", which)
	default:
		return nil
	}
}

func (r *run) notes(which string) (notes []string) {
	for _, note := range r.Notes {
		notes = append(notes, which+": "+note)
	}
	if len(r.Ranges) > 0 && len(r.units) < minUnits {
		notes = append(notes, fmt.Sprintf("%s: With fewer than %d requests or steps the noise is unknown, so a time must double to count. "+
			"Record for longer, or name a range that repeats with --per.", which, minUnits))
	}
	return append(notes, r.overdueNotes(which)...)
}

// count returns the number of units of some kinds.
func (r *run) count(kinds map[string]bool) (n int) {
	for kind := range kinds {
		n += r.counts[kind]
	}
	return n
}

// meanLength returns that of the units of some kinds, or 0 if there are none.
func (r *run) meanLength(kinds map[string]bool) float64 {
	var total float64
	for kind := range kinds {
		total += float64(r.lengths[kind])
	}
	return total / float64(max(r.count(kinds), 1))
}

// newRows returns a row for each series of either run, in no order.
func newRows(old, current *run, noise float64) (rows []*Row) {
	keys := maps.Clone(old.series)
	maps.Copy(keys, current.series)
	for k := range keys {
		rows = append(rows, newRow(k, old, current, noise))
	}
	return rows
}

func newRow(k key, old, current *run, noise float64) *Row {
	row := &Row{Name: k.name, Measure: k.measure, Per: perRequest, kinds: map[string]bool{}, oldSeries: old.series[k], newSeries: current.series[k]}
	for _, s := range []*series{row.oldSeries, row.newSeries} {
		if s != nil {
			maps.Copy(row.kinds, s.kinds)
		}
	}
	if len(row.kinds) == 1 {
		row.Per = slices.Collect(maps.Keys(row.kinds))[0]
	}
	row.oldUnits, row.newUnits = old.count(row.kinds), current.count(row.kinds)
	row.whole = cmp.Or(old.meanLength(row.kinds), current.meanLength(row.kinds))

	a, b := newEstimate(row.oldSeries, row.oldUnits), newEstimate(row.newSeries, row.newUnits)
	row.Old, row.New, row.OldCalls, row.NewCalls = int64(math.Round(a.mean)), int64(math.Round(b.mean)), a.calls, b.calls
	row.Change = row.New - row.Old
	if row.Old > 0 {
		relative := float64(row.Change) / float64(row.Old)
		row.Relative = &relative
	}
	switch {
	case a.samples == 0:
		row.Verdict = New
	case b.samples == 0:
		row.Verdict = Vanished
	case b.exceeds(a, row.whole, noise):
		row.Verdict = Slower
	case a.exceeds(b, row.whole, noise):
		row.Verdict = Faster
	default:
		row.Verdict = Noise
	}
	return row
}

// byConcern orders rows by verdict, and then by the size of the change. That is taken
// over the whole new run, so that a rare kind of request does not outweigh a common one.
func byConcern(a, b *Row) int {
	rank := func(r *Row) int { return slices.Index([]Verdict{Slower, New, Faster, Vanished, Noise}, r.Verdict) }
	size := func(r *Row) float64 { return math.Abs(r.addedTime()) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(size(b), size(a)), cmp.Compare(a.Name, b.Name), cmp.Compare(b.Measure, a.Measure),
		cmp.Compare(a.Per, b.Per))
}

// addedTime returns the change, summed over the new run's units.
func (r *Row) addedTime() float64 { return float64(r.Change) * float64(cmp.Or(r.newUnits, r.oldUnits)) }

// Check returns an error that names the first row or total which is slower by more
// than limit, where 0.1 is 10%. A new name counts only through its request's total.
func (r *Result) Check(limit float64) error {
	if !slices.ContainsFunc(r.Rows, func(row *Row) bool { return row.Verdict != New && row.Verdict != Vanished }) {
		return errors.New("the two runs have no name in common, so nothing was compared")
	}
	for _, row := range slices.Concat(r.Rows, r.Totals) {
		if row.Verdict == Slower && (row.Relative == nil || *row.Relative > limit) {
			return fmt.Errorf("%s is slower (%s), which is over the limit of %.4g%%", row.title(), row.percent(), 100*limit)
		}
	}
	return nil
}
