package profile

import "time"

// Length returns the range's duration.
func (r *Range) Length() time.Duration { return r.End - r.Start }

// SelfTimes returns, for each range, the time that none of its children covers.
func (p *Profile) SelfTimes() []time.Duration {
	self := make([]time.Duration, len(p.Ranges))
	p.EachSelfInterval(func(rng int32, start, end time.Duration) { self[rng] += end - start })
	return self
}

// EachSelfInterval visits each part of a range that none of its children covers.
// Children that run side by side count once.
func (p *Profile) EachSelfInterval(visit func(rng int32, start, end time.Duration)) {
	// until has the time up to which each range is accounted for.
	until := make([]time.Duration, len(p.Ranges))
	for i := range p.Ranges {
		child := &p.Ranges[i]
		until[i] = child.Start
		parent := child.Parent
		if parent == None {
			continue
		}
		if gapEnd := min(child.Start, p.Ranges[parent].End); gapEnd > until[parent] {
			visit(parent, until[parent], gapEnd)
		}
		until[parent] = max(until[parent], child.End)
	}
	for i := range p.Ranges {
		if end := p.Ranges[i].End; end > until[i] {
			visit(int32(i), until[i], end)
		}
	}
}
