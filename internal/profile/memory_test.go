package profile_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestMemoryUseAgreesWithCountingEachNanosecond(t *testing.T) {
	testtool.Check(t, 300, func(r *rand.Rand) {
		p := &profile.Profile{Length: 100}
		p.Blocks = testtool.Several(r, 30, func() profile.Block {
			a, b := time.Duration(r.IntN(101)), time.Duration(r.IntN(101))
			return profile.Block{Name: string(rune('a' + r.IntN(9))), Size: r.Uint64N(50), Start: min(a, b), End: max(a, b)}
		})
		inUse := func(at time.Duration, name string) (bytes int64) {
			for _, b := range p.Blocks {
				if (at == b.Start || b.Start < at && at < b.End) && (name == "" || name == b.Name) {
					bytes += int64(b.Size)
				}
			}
			return bytes
		}
		tenths := make([]int64, 10)
		for at := range p.Length + 1 {
			tenths[min(at/10, 9)] = max(tenths[min(at/10, 9)], inUse(at, ""))
		}
		m := p.MemoryUse()
		testtool.Want(t, "tenths", m.Tenths, tenths)
		testtool.Want(t, "peak", m.Peak, slices.Max(tenths))
		testtool.Want(t, "bytes at the peak's time", inUse(m.PeakAt, ""), m.Peak)
		for i, h := range m.Holders {
			testtool.Want(t, h.Name, h.Bytes, inUse(m.PeakAt, h.Name))
			if i >= profile.MaxHolders || i > 0 && h.Bytes > m.Holders[i-1].Bytes {
				t.Errorf("the holders are %v", m.Holders)
			}
		}
	})
}
