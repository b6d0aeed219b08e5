package timeline

import (
	"cmp"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// earliestDate is in 2001. A clock that is past it counts from 1970, and not from some start.
const earliestDate = 1e9 * time.Second

// foreign turns another program's slices into a profile.
type foreign struct {
	*collector
	// origin is the first time in the file.
	origin time.Duration
	// calls has where each of PyTorch's launches began, by its correlation id. Processes whose
	// timelines were merged repeat those ids, and such a call has no lane.
	calls map[label]position
	// correlations has the id of each piece of device work.
	correlations []label
}

// finishForeign returns the profile in a timeline whose times count from base.
func (c *collector) finishForeign(base time.Duration) *profile.Profile {
	first, last := c.extent()
	p, f := &c.p, foreign{collector: c, origin: first, calls: map[label]position{}}
	p.Length, p.NamesOnly = last-first, true
	if first > earliestDate {
		base = 0
	}
	if base+first > earliestDate {
		p.Began = time.Unix(0, int64(base+first))
	}
	c.takeRanges(last, f.sortOut)
	for i, m := range p.Marks {
		p.Marks[i] = profile.Mark{Name: m.Name, At: m.At - first, Detail: m.Detail}
	}
	c.nest()
	f.creditLaunches()
	f.findSteps()
	return p
}

// sortOut reports whether a slice is a range, and otherwise adds what it stands for.
func (f *foreign) sortOut(s *profile.Range, on row, x extra) bool {
	s.Start, s.End, s.IDs = s.Start-f.origin, s.End-f.origin, payload.IDs{}
	track := strings.TrimSpace(cmp.Or(f.threadNames[on], string(on.thread)))
	switch strings.ToLower(s.Domain) {
	case "kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset":
		if x.correlation != "" || x.stream != "" {
			f.p.Device = append(f.p.Device, profile.DeviceWork{Name: s.Name, Stream: track, Start: s.Start, End: s.End, Launch: profile.None})
			f.correlations = append(f.correlations, x.correlation)
			return false
		}
	case "gpu_user_annotation", "cuda_sync": // PyTorch repeats the host's slices on a GPU's row
		return false
	case "trace":
		if on.process == "Spans" || on.process == "Traces" { // PyTorch's own window, by its newer and its older name
			return false
		}
	}
	if x.correlation != "" {
		f.addCall(x.correlation, position{f.lanes[on], s.Start})
	}
	if on.async {
		track = ""
	}
	name := cmp.Or(s.Name, names.Unnamed)
	s.Kind = f.kind(profile.Kind{Name: name, Guard: name, Domain: s.Domain, Track: track, Service: f.processNames[on.process]})
	return true
}

func (f *foreign) addCall(correlation label, at position) {
	switch other, seen := f.calls[correlation]; {
	case !seen:
		f.calls[correlation] = at
	case other.lane != at.lane:
		f.calls[correlation] = position{lane: profile.None}
	}
}

// creditLaunches gives each piece of device work to the operator around the call that launched it.
func (f *foreign) creditLaunches() {
	p, calls := &f.p, make([]position, len(f.correlations))
	for i, correlation := range f.correlations {
		call, found := f.calls[correlation]
		if calls[i] = call; !found {
			calls[i].lane = profile.None
		}
	}
	var unknown int64
	for i, call := range f.rangesAt(calls, isCall) {
		switch {
		case call == profile.None:
			unknown++
		case p.Ranges[call].Parent == profile.None:
			p.Device[i].Launch = call
		default:
			p.Device[i].Launch = p.Ranges[call].Parent
		}
	}
	p.Note(unknown, "Kernels and copies whose launch is not known, which count under no range")
}

// isCall reports whether a range is a call to a GPU's runtime or driver.
func isCall(r *profile.Range) bool {
	return r.Domain == "Runtime" || strings.HasSuffix(r.Domain, "_runtime") || strings.HasSuffix(r.Domain, "_driver")
}

// findSteps takes PyTorch's steps for the profile's, unless they overlap, as those of several processes do.
func (f *foreign) findSteps() {
	var steps []profile.Step
	for i := range f.p.Ranges {
		r := &f.p.Ranges[i]
		if number, ok := pytorch.Step(r.Name); ok {
			if len(steps) > 0 && r.Start+rounding < steps[len(steps)-1].End {
				return
			}
			steps = append(steps, profile.Step{Number: number, Start: r.Start, End: r.End})
		}
	}
	f.p.Steps = steps
}
