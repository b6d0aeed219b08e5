package compare

import (
	"fmt"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// longestCalls has the length of each guard's longest whole range.
type longestCalls map[string]time.Duration

func findLongestCalls(profiles ...*profile.Profile) longestCalls {
	longest := longestCalls{}
	for _, p := range profiles {
		for i := range p.Ranges {
			if rng := &p.Ranges[i]; !rng.Clipped {
				longest[rng.Guard] = max(longest[rng.Guard], rng.Length())
			}
		}
	}
	return longest
}

// isOverdue reports whether the window cut a range that had already lasted twice as long as
// any whole one. A range of which none ever ends, such as a worker's loop, is not overdue.
func (l longestCalls) isOverdue(rng *profile.Range) bool {
	if !rng.Clipped {
		return false
	}
	longest, known := l[rng.Guard]
	return known && rng.Length()/2 > longest
}

// canCount reports whether a range's length is worth comparing. An overdue one's is a lower
// bound, and leaving it out would hide a hang.
func (l longestCalls) canCount(rng *profile.Range) bool { return !rng.Clipped || l.isOverdue(rng) }

// overdueNotes names the range that holds most of the overdue time, if there is any.
func (r *run) overdueNotes(which string) []string {
	var name string
	var most time.Duration
	for k, s := range r.series {
		if k.measure == selfTime && (s.overdue > most || s.overdue == most && k.name < name) {
			name, most = k.name, s.overdue
		}
	}
	if most == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s was overdue and still open when recorded. Its %s ms until then count, as a lower bound.",
		which, show(name), ms("%.3f", int64(most)))}
}
