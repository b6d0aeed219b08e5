package view

import (
	"strings"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// step is one of PyTorch's, while the ranges that began in it are met in order of start.
type step struct {
	// latest is the last range on the step's own thread that may still be open.
	top, latest int32
	// backward has the threads that run the backward pass.
	backward map[string]bool
}

// see takes in a range that has a parent. s may be nil.
func (s *step) see(ranges []profile.Range, i int32) {
	if s != nil && ranges[i].Track == ranges[s.top].Track && ranges[i].Parent >= s.top {
		s.latest = i
	}
}

// place returns what an outermost range of another thread goes under.
func (s *step) place(ranges []profile.Range, r *profile.Range) (int32, tie) {
	if strings.HasPrefix(r.Name, "autograd::") {
		s.backward[r.Track] = true
	}
	if !s.backward[r.Track] {
		return s.top, byThread
	}
	for s.latest > s.top && ranges[s.latest].End < r.End {
		s.latest = ranges[s.latest].Parent
	}
	return max(s.latest, s.top), byBackward
}
