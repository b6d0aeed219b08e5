package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// pauseTotals adds up the garbage collector's pauses.
type pauseTotals struct {
	Count     int           `json:"count"`
	Total     time.Duration `json:"total_ns"`
	Longest   time.Duration `json:"max_ns"`
	LongestAt time.Duration `json:"max_at_ns"`
}

// addPauses returns nil if there are none.
func addPauses(pauses []profile.Pause) *pauseTotals {
	if len(pauses) == 0 {
		return nil
	}
	t := &pauseTotals{Count: len(pauses)}
	for _, p := range pauses {
		length := p.End - p.Start
		t.Total += length
		if length > t.Longest {
			t.Longest, t.LongestAt = length, p.Start
		}
	}
	return t
}

// kernel adds up the device work of one name.
type kernel struct {
	Name  string        `json:"name"`
	Calls int           `json:"calls"`
	Total time.Duration `json:"total_ns"`
}

// addKernels returns the device work that has a name of its own, largest first.
func addKernels(work []profile.DeviceWork) (kernels []kernel) {
	index := map[string]int{}
	for _, w := range work {
		if w.Name == "" {
			continue
		}
		i, known := index[w.Name]
		if !known {
			i = len(kernels)
			index[w.Name], kernels = i, append(kernels, kernel{Name: w.Name})
		}
		kernels[i].Calls++
		kernels[i].Total += w.End - w.Start
	}
	slices.SortStableFunc(kernels, func(a, b kernel) int { return cmp.Compare(b.Total, a.Total) })
	return kernels
}
