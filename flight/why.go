package flight

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/flight/internal/holdup"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
)

// rowStay is a stay, in a copy's time, with the row of its range there.
type rowStay struct {
	why.Stay
	row int32
	// isLine says that its span is the one from which the root takes its line.
	isLine bool
}

// addWhy adds the cause and the line to a verdict that was made on the last copy. Hold no lock.
func (c *copier) addWhy(v *keep.Verdict) {
	w := c.request.outlet.recorder.watchdog
	if w == nil || v.Rule == "" || v.Lost <= 0 || c.last.partial {
		return
	}
	origin := c.request.origin
	known := why.Case{Window: v.Window, Lost: v.Lost, Holdups: w.holdups.During(origin, v.Window), Collecting: w.holdups.Collecting(origin, v.Window)}
	if found := v.Culprit; found != nil {
		known.Self, known.UsualSelf, known.Open = found.Late.Self, found.Late.Usual, c.last.Ranges[found.Range].Open
		if known.Open {
			at, _ := c.last.sources[found.Range].lock()
			at.request.unlock()
			at.request.confirm(w)
		}
	}
	c.gatherStays()
	var own []*rowStay
	for i := range c.last.stays {
		if s := &c.last.stays[i]; s.bearsOn(v.Culprit) {
			own, known.Stays = append(own, s), append(known.Stays, s.Stay)
		}
	}
	known.Unseen = !slices.ContainsFunc(c.last.stays, func(s rowStay) bool { return s.To > v.Window.From && s.From < (v.Window.From+v.Window.To)/2 })
	known.OthersSlept = w.sawSleepersSince(origin.Add(v.Window.From))
	answer := known.Answer()
	if v.SetWhy(answer); answer.At != "" {
		own = slices.DeleteFunc(own, func(s *rowStay) bool { return s.Cause != answer.Cause || s.At != answer.At })
		slices.MaxFunc(own, func(a, b *rowStay) int { return cmp.Compare(a.Weight, b.Weight) }).isLine = true
	}
}

// bearsOn reports whether a stay was in the time that the culprit lost or, with no culprit, in anyone's self time.
func (s *rowStay) bearsOn(found *culprit.Finding) bool {
	if found == nil {
		return !s.HasChild
	}
	// A child that it does not wait for may be open.
	gap, isLate := found.Late.Gaps[int(s.row)]
	return isLate && (!s.HasChild || s.To >= gap.From && s.From <= gap.To)
}

// confirm looks at a hung request until enough looks agree. When many are late, the watchdog may not have
// looked at this one.
func (r *request) confirm(w *watchdog) {
	r.mu.Lock()
	targets := r.targets()
	r.mu.Unlock()
	began := time.Now()
	for i := 0; i < why.EnoughLooks && w.mayConfirm(0); i++ {
		if i > 0 {
			time.Sleep(time.Millisecond)
		}
		if stayed, _ := r.lookAt(w, targets, holdup.Round(0)); stayed > 0 {
			break
		}
	}
	w.mayConfirm(time.Since(began))
}

// gatherStays copies what was seen of the last copy's ranges.
func (c *copier) gatherStays() {
	copied := c.last
	rows, requests := make(map[place]int32, len(copied.sources)), map[*request]bool{}
	for i := range copied.sources {
		rows[copied.sources[i].place], requests[copied.sources[i].request] = int32(i), true
	}
	for r := range requests {
		r.mu.Lock()
		for _, s := range r.trustedStays() {
			if row, found := rows[place{r, s.Range}]; found {
				copied.stays = append(copied.stays, rowStay{Stay: s.Shift(r.origin.Sub(c.request.origin)), row: row})
			}
		}
		r.mu.Unlock()
	}
	slices.SortStableFunc(copied.stays, func(a, b rowStay) int { return cmp.Compare(a.From, b.From) })
}
