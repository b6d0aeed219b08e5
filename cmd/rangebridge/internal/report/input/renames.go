package input

import (
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// UseLastNames gives each span the last name that SetName gave it. A timeline may have
// that only as a mark.
func UseLastNames(p *profile.Profile) {
	last := map[[8]byte]*profile.Mark{}
	for i := range p.Marks {
		m := &p.Marks[i]
		if earlier := last[m.IDs.Span]; strings.HasPrefix(m.Name, payload.MarkRenamed) && m.IDs.HasOwnSpan() && (earlier == nil || earlier.At <= m.At) {
			last[m.IDs.Span] = m
		}
	}
	for i := range p.Ranges {
		rng := &p.Ranges[i]
		if m := last[rng.IDs.Span]; m != nil && rng.IDs.HasOwnSpan() {
			if name := strings.TrimPrefix(m.Name, payload.MarkRenamed); name != rng.Name {
				rng.Kind = &profile.Kind{Name: name, Guard: name, Domain: rng.Domain, Track: rng.Track}
			}
		}
	}
}
