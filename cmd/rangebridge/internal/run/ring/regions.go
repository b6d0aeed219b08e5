package ring

import (
	"slices"
	"time"
)

// region is an ITT region that holds the thread on which it began.
type region struct {
	id   uint64
	name string
	// depth is how many pushed ranges are around it.
	depth int
}

// followRegions sets the Region of a record, whose push or pop the cursor has counted.
//
// A region lets go of its thread when it ends, or when the pushed range around it does. It also
// does when another of its name begins, since those are requests that overlap.
func (r *Reader) followRegions(c *cursor, record *Record) {
	depth, begins := c.depth, record.IsRegion()
	switch record.Kind {
	case Pop:
		c.regions = slices.DeleteFunc(c.regions, func(held region) bool { return held.depth > record.Depth })
		return
	case Metadata:
		return
	case Push:
		depth--
	}
	if i := slices.IndexFunc(c.regions, func(held region) bool { return begins && held.name == string(record.Name) }); i >= 0 {
		c.regions = c.regions[:i]
	}
	for len(c.regions) > 0 && r.hasEnded(c.regions[len(c.regions)-1].id, record.Time) {
		c.regions = c.regions[:len(c.regions)-1]
	}
	if last := len(c.regions) - 1; last >= 0 && c.regions[last].depth == depth {
		record.Region = c.regions[last].id
	}
	if begins && len(c.regions) < MaxDepth {
		c.regions = append(c.regions, region{record.ID, string(record.Name), depth})
	}
}

// hasEnded reports whether a start/end range had ended by then.
func (r *Reader) hasEnded(id uint64, by time.Duration) bool {
	slot := r.memory.endSlot(id).Load()
	return r.started[uint32(id%endSlots)].id != id || slot&endedBit != 0 && time.Duration(slot&^endedBit) <= by
}
