package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// finishOurs returns the profile in a timeline that [Write] wrote, in any release.
func (c *collector) finishOurs(h *header) *profile.Profile {
	p := &c.p
	_, last := c.extent()
	p.Began, p.Length, p.Notes, p.StoredMemoryUse, p.NamesOnly = h.Began, cmp.Or(h.Length, last), h.Notes, h.Memory, h.Ranges == nil
	c.takeRanges(last, c.sortOutOurs)
	c.dropNotes()
	intact := h.Ranges != nil && *h.Ranges == len(p.Ranges) && parentsComeFirst(p)
	if !intact {
		c.nest()
	}
	if !intact && !p.NamesOnly {
		p.Notes = append(p.Notes, "Ranges were added, removed or reordered after this timeline was written: "+
			"parents are worked out from ids and from how the ranges are drawn.")
	}
	// No two slices on a lane start together.
	if len(c.launches) == len(p.Device) {
		for i, launch := range c.rangesAt(c.launches, func(*profile.Range) bool { return true }) {
			p.Device[i].Launch = launch
		}
	}
	return p
}

// sortOutOurs reports whether a slice is a range, and otherwise adds what it stands for.
func (c *collector) sortOutOurs(s *profile.Range, on row, x extra) bool {
	switch process, _ := strconv.Atoi(string(on.process)); process {
	case hostPID:
		digits, isStep := strings.CutPrefix(s.Name, stepPrefix)
		if !isStep || s.Domain != stepTrack {
			return true
		}
		number, err := strconv.Atoi(digits)
		if err != nil {
			return true
		}
		// A step is drawn a nanosecond short.
		c.p.Steps = append(c.p.Steps, profile.Step{Number: number, Start: s.Start, End: s.End + 1})
	case devicePID:
		c.p.Device = append(c.p.Device, profile.DeviceWork{Start: s.Start, End: s.End, Launch: profile.None})
	case runtimePID:
		c.p.Pauses = append(c.p.Pauses, profile.Pause{Start: s.Start, End: s.End, Cycle: x.cycle})
	}
	return false
}

// dropNotes drops the marks that repeat the header's notes.
func (c *collector) dropNotes() {
	marks, lanes := c.p.Marks[:0], c.markLanes[:0]
	for i, m := range c.p.Marks {
		if m.At != 0 || !strings.HasPrefix(m.Name, notePrefix) {
			marks, lanes = append(marks, m), append(lanes, c.markLanes[i])
		}
	}
	c.p.Marks, c.markLanes = marks, lanes
}

// parentsComeFirst reports whether the ranges are still in order, with sound parents.
func parentsComeFirst(p *profile.Profile) bool {
	var latest time.Duration
	for i := range p.Ranges {
		r := &p.Ranges[i]
		if r.Parent < profile.None || int(r.Parent) >= i || r.Start+slack < latest {
			return false
		}
		latest = max(latest, r.Start)
	}
	return !slices.ContainsFunc(p.Marks, func(m profile.Mark) bool { return m.Range < profile.None || int(m.Range) >= len(p.Ranges) })
}
