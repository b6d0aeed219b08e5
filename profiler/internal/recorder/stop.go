package recorder

import (
	"cmp"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// Stop returns what was recorded up to now, and where each range is in it. Calls
// that come later, or race with it, are ignored. Call it once.
func (r *Recorder) Stop() (c *profile.Profile, find func(int32) int32) {
	b := r.books.Swap(nil)
	c = &profile.Profile{Began: r.began, Length: r.Now(), Attributes: map[int32][]attribute.KeyValue{}}
	moved := b.collectRanges(c)

	for _, e := range b.annotations.all {
		if i := moved.to(e.value.rng); i != profile.None {
			c.Attributes[i] = append(c.Attributes[i], e.value.attrs...)
		}
	}
	for _, e := range b.marks.all {
		if m := e.value; m.At <= c.Length {
			m.Range = moved.to(m.Range)
			c.Marks = append(c.Marks, m)
		}
	}
	for _, e := range b.samples.all {
		if e.value.At <= c.Length {
			c.Samples = append(c.Samples, e.value)
		}
	}
	for _, e := range b.blocks.all {
		if block := e.value; block.Start <= c.Length {
			block.Range = moved.to(block.Range)
			block.End, block.Freed = e.endOr(c.Length)
			c.Blocks = append(c.Blocks, block)
		}
	}
	b.addNotes(c)
	return c, moved.to
}

// moves holds, for each index in the journal, the index in the capture plus one.
type moves []int32

func (m moves) to(i int32) int32 {
	if i == profile.None || int(i) >= len(m) {
		return profile.None
	}
	return m[i] - 1
}

func (b *books) collectRanges(c *profile.Profile) moves {
	order := make([]int32, 0, b.ranges.len())
	for i, e := range b.ranges.all {
		if e.value.start <= c.Length {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(cmp.Compare(b.ranges.at(i).value.start, b.ranges.at(j).value.start), cmp.Compare(i, j))
	})
	moved := make(moves, b.ranges.len())
	c.Ranges = make([]profile.Range, len(order))
	kinds := map[kind]*profile.Kind{}
	for to, from := range order {
		e := b.ranges.at(from)
		end, done := e.endOr(c.Length)
		k := b.kinds.at(e.value.kind).value
		if kinds[k] == nil {
			kinds[k] = &profile.Kind{Name: k.label.Text, Domain: k.label.Domain.Name, Guard: cmp.Or(k.site.Name, k.label.Text)}
			if k.track != nil {
				kinds[k].Track = *k.track
			}
		}
		c.Ranges[to] = profile.Range{
			Kind: kinds[k], IDs: e.value.ids, Start: e.value.start, End: end, Clipped: !done,
			Parent: moved.to(e.value.parent),
		}
		moved[from] = int32(to) + 1
	}
	return moved
}

func (b *books) addNotes(c *profile.Profile) {
	var clipped int64
	for i := range c.Ranges {
		if c.Ranges[i].Clipped {
			clipped++
		}
	}
	c.Note(clipped, "Ranges still open when the window closed, and clipped there")
	full := func(what string, limit, dropped int64) {
		c.Note(dropped, fmt.Sprintf("%s dropped past the window's cap of %d", what, limit))
	}
	full("Ranges", b.ranges.limit, b.ranges.dropped())
	full("Attribute lists", b.annotations.limit, b.annotations.dropped())
	full("Marks", b.marks.limit, b.marks.dropped())
	full("Counter values", b.samples.limit, b.samples.dropped())
	full("Allocations", b.blocks.limit, b.blocks.dropped())
	c.Note(b.textDropped.Load(), fmt.Sprintf("Names and attributes dropped past %d MiB of text", MaxText>>20))
	c.Note(b.strayFrees.Load(), "Frees ignored, being repeated or of a block that the window did not record")
	c.Note(b.badSizes.Load(), "Allocations ignored for a negative or impossible size")
}
