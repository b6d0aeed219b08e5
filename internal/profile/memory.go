package profile

import (
	"cmp"
	"slices"
	"time"
)

// MaxHolders caps the names in a [MemoryUse].
const MaxHolders = 6

// MemoryUse says how much the blocks of a window held, and who held it. Its JSON
// is stored in timelines, and printed by "rangebridge summary".
type MemoryUse struct {
	// Peak is the most bytes that were in use at once, and PeakAt is when that first was.
	Peak   int64         `json:"peak_bytes"`
	PeakAt time.Duration `json:"peak_ns"`
	// Unfreed is the bytes still in use when the window closed.
	Unfreed int64 `json:"unfreed_bytes"`
	// Tenths has the most bytes in use in each tenth of the window.
	Tenths []int64 `json:"tenths_bytes"`
	// Holders are the names that held the most at the peak, largest first.
	Holders []Holder `json:"holders"`
}

// Holder adds up the blocks of one name that were in use at the peak.
type Holder struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	Blocks int    `json:"blocks"`
}

// Percent returns bytes as a percentage of the peak.
func (m *MemoryUse) Percent(bytes int64) float64 {
	return 100 * float64(bytes) / float64(max(m.Peak, 1))
}

// Others returns the bytes of the peak that none of the holders held.
func (m *MemoryUse) Others() int64 {
	rest := m.Peak
	for _, h := range m.Holders {
		rest -= h.Bytes
	}
	return rest
}

// Level is the bytes in use at one time.
type Level struct {
	At    time.Duration
	Bytes int64
}

// InUseAt reports whether the block counts as in use at a time. It does from its
// start, for at least a nanosecond, and no longer does at its end.
func (b *Block) InUseAt(t time.Duration) bool { return b.Start <= t && t < b.released() }

func (b *Block) released() time.Duration { return max(b.End, b.Start+1) }

// MemoryUse returns nil if no block was recorded.
func (p *Profile) MemoryUse() *MemoryUse {
	if len(p.Blocks) == 0 {
		return p.StoredMemoryUse
	}
	m := &MemoryUse{}
	for _, level := range p.HighestLevels(10) {
		m.Tenths = append(m.Tenths, level.Bytes)
		if level.Bytes > m.Peak {
			m.Peak, m.PeakAt = level.Bytes, level.At
		}
	}
	byName := map[string]Holder{}
	for i := range p.Blocks {
		b := &p.Blocks[i]
		if !b.Freed {
			m.Unfreed += int64(b.Size)
		}
		if b.InUseAt(m.PeakAt) {
			h := byName[b.Name]
			byName[b.Name] = Holder{b.Name, h.Bytes + int64(b.Size), h.Blocks + 1}
		}
	}
	holders := make([]Holder, 0, len(byName))
	for _, h := range byName {
		holders = append(holders, h)
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	m.Holders = holders[:min(len(holders), MaxHolders)]
	return m
}

// HighestLevels cuts the window into equal parts, and returns the first moment in
// each at which the most bytes were in use.
func (p *Profile) HighestLevels(parts int) []Level {
	changes := make([]Level, 0, 2*len(p.Blocks))
	for i := range p.Blocks {
		b := &p.Blocks[i]
		changes = append(changes, Level{b.Start, int64(b.Size)}, Level{b.released(), -int64(b.Size)})
	}
	slices.SortFunc(changes, func(a, b Level) int { return cmp.Compare(a.At, b.At) })
	var inUse int64
	advance := func(to time.Duration) Level {
		for ; len(changes) > 0 && changes[0].At <= to; changes = changes[1:] {
			inUse += changes[0].Bytes
		}
		return Level{to, inUse}
	}
	edge := func(part int) time.Duration { return time.Duration(float64(p.Length) * float64(part) / float64(parts)) }
	highest := make([]Level, parts)
	for part := range highest {
		highest[part] = advance(edge(part))
		for len(changes) > 0 && (changes[0].At < edge(part+1) || part == parts-1) {
			if level := advance(changes[0].At); level.Bytes > highest[part].Bytes {
				highest[part] = level
			}
		}
	}
	return highest
}
