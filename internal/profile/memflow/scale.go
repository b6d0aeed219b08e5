package memflow

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// region is a run of addresses with no gap, and where it stands on the axis.
type region struct {
	from, to uint64
	offset   float64
	// afterCut says that the gap below it is drawn shorter than it is.
	afterCut bool
}

// addressAxis is linear in bytes, except that long gaps are cut short.
type addressAxis struct {
	regions []region
	length  float64
}

func newAddressAxis(blocks []profile.Block) *addressAxis {
	sorted := slices.SortedFunc(slices.Values(blocks), func(a, b profile.Block) int { return cmp.Compare(a.Addr, b.Addr) })
	a := &addressAxis{}
	for _, b := range sorted {
		if n := len(a.regions); n > 0 && b.Addr <= a.regions[n-1].to {
			a.regions[n-1].to = max(a.regions[n-1].to, b.Addr+b.Size)
		} else {
			a.regions = append(a.regions, region{from: b.Addr, to: b.Addr + b.Size})
		}
	}
	used := 1.0
	for _, r := range a.regions {
		used += float64(r.to - r.from)
	}
	// Gaps take at most a fifth of the picture between them.
	longestGap := used / max(40, 4*float64(len(a.regions)))
	for i := range a.regions {
		r := &a.regions[i]
		if i > 0 {
			gap := float64(r.from - a.regions[i-1].to)
			r.afterCut = gap > longestGap
			a.length += min(gap, longestGap)
		}
		r.offset = a.length
		a.length += float64(r.to - r.from)
	}
	a.length = max(a.length, 1)
	return a
}

// share returns how far up the axis a block's address is, from 0 to 1.
func (a *addressAxis) share(addr uint64) float64 {
	r := a.regions[sort.Search(len(a.regions), func(i int) bool { return a.regions[i].from > addr })-1]
	return (r.offset + float64(addr-r.from)) / a.length
}

// at returns the first address in use from a share of the axis upwards.
func (a *addressAxis) at(share float64) uint64 {
	offset := share * a.length
	i := sort.Search(len(a.regions)-1, func(i int) bool {
		return a.regions[i].offset+float64(a.regions[i].to-a.regions[i].from) >= offset
	})
	r := a.regions[i]
	return min(r.to, r.from+uint64(max(0, offset-r.offset)))
}

// tickStep returns 1, 2 or 5 times a power of ten that cuts length into at most ten.
func tickStep(length time.Duration) time.Duration {
	for power := time.Duration(1); ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if length/step <= 10 {
				return step
			}
		}
	}
}

// shade goes from light to dark blue as share goes from 0 to 1.
func shade(share float64) string {
	mix := func(light, dark float64) int { return int(math.Round(light + (dark-light)*share)) }
	return fmt.Sprintf("#%02x%02x%02x", mix(0xa6, 0x08), mix(0xce, 0x30), mix(0xee, 0x6b))
}
