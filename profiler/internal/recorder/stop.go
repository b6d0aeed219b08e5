package recorder

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// stretch is a window's time, from its opening to its closing.
type stretch struct {
	from, to clock.Tick
	scale    *clock.Scale
}

// offset returns the time from the opening, within the stretch.
func (s stretch) offset(at clock.Tick) time.Duration {
	return s.scale.Duration(min(max(at, s.from), s.to) - s.from)
}

// Stop returns what was recorded up to now, and where each range is in it. Calls
// that come later, or race with it, are ignored. Call it once.
func (r *Recorder) Stop() (p *profile.Profile, find func(int32) int32) {
	b, closed := r.contents.Swap(nil), clock.Read()
	window := stretch{r.opened.Tick, closed.Tick, clock.Between(r.opened, closed)}
	p = &profile.Profile{Began: r.began, Length: window.offset(window.to), Attributes: map[int32][]attribute.KeyValue{}}
	moved := b.collectRanges(p, window)
	adoptBySpanID(p.Ranges)

	for _, e := range inOrder(&b.annotations, window) {
		if i := moved.to(e.value.item.rng); i != profile.None {
			p.Attributes[i] = append(p.Attributes[i], e.value.item.attrs...)
		}
	}
	for _, e := range inOrder(&b.marks, window) {
		m := e.value.item
		m.At, m.Range = window.offset(e.value.at), moved.to(m.Range)
		p.Marks = append(p.Marks, m)
	}
	for _, e := range inOrder(&b.samples, window) {
		s := e.value.item
		s.At = window.offset(e.value.at)
		p.Samples = append(p.Samples, s)
	}
	for _, e := range inOrder(&b.blocks, window) {
		block := e.value.item
		end, freed := e.endOr(window.to)
		block.Start, block.End = window.offset(e.value.at), window.offset(max(end, e.value.at))
		block.Freed, block.Range = freed, moved.to(block.Range)
		p.Blocks = append(p.Blocks, block)
	}
	b.addNotes(p)
	return p, moved.to
}

// inOrder returns the entries from inside the window, by time.
func inOrder[T any](j *journal[stamped[T]], window stretch) (entries []*entry[stamped[T]]) {
	for _, e := range j.all {
		if e.value.at <= window.to {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry[stamped[T]]) int { return cmp.Compare(a.value.at, b.value.at) })
	return entries
}

// moves holds, for each index in the journal, the index in the profile plus one.
type moves []int32

func (m moves) to(i int32) int32 {
	if i == profile.None || int(i) >= len(m) {
		return profile.None
	}
	return m[i] - 1
}

func (b *contents) collectRanges(p *profile.Profile, window stretch) moves {
	type started struct {
		at    clock.Tick
		index int32
	}
	order := make([]started, 0, b.ranges.len())
	for i, e := range b.ranges.all {
		if e.value.start <= window.to {
			order = append(order, started{e.value.start, i})
		}
	}
	slices.SortFunc(order, func(a, b started) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Compare(a.index, b.index)
	})
	moved, kinds := make(moves, b.ranges.len()), b.kinds.all()
	p.Ranges = make([]profile.Range, len(order))
	for to, from := range order {
		e, r := b.ranges.at(from.index), &p.Ranges[to]
		end, done := e.endOr(window.to)
		kind := atomic.LoadInt32(&e.value.kind)
		// A range that is renamed at this moment may have a kind that is not in the list.
		if int(max(kind, ^kind)) >= len(kinds) {
			kinds = b.kinds.all()
		}
		r.Kind, r.Parent = kinds[max(kind, ^kind)], moved.to(e.value.parent)
		r.Start, r.End, r.Clipped = window.offset(e.value.start), window.offset(end), !done
		if kind >= 0 {
			r.IDs = *b.ids.at(from.index)
		} else if r.Parent != profile.None {
			above := &p.Ranges[r.Parent].IDs
			r.IDs = payload.IDs{Trace: above.Trace, Span: above.Span, Sampled: above.Sampled, Borrowed: true}
		}
		moved[from.index] = int32(to) + 1
	}
	return moved
}

// adoptBySpanID gives a range the parent that its ids name, where its context did not
// lead there. That is so after a hop through HTTP or gRPC inside the process.
func adoptBySpanID(ranges []profile.Range) {
	// missing returns the span that should be above a range and is not, or zeros.
	missing := func(r *profile.Range) [8]byte {
		span := r.IDs.ParentSpan()
		if r.Parent != profile.None && ranges[r.Parent].IDs.Span == span {
			return [8]byte{}
		}
		return span
	}
	found := map[[8]byte]int32{}
	for i := range ranges {
		if span := missing(&ranges[i]); span != [8]byte{} {
			found[span] = profile.None
		}
	}
	// In order of start, so that a parent is always an earlier range.
	for i := 0; i < len(ranges) && len(found) > 0; i++ {
		r := &ranges[i]
		if parent, wanted := found[missing(r)]; wanted && parent != profile.None && ranges[parent].IDs.Trace == r.IDs.Trace {
			r.Parent = parent
		}
		if _, wanted := found[r.IDs.Span]; wanted && !r.IDs.Borrowed {
			found[r.IDs.Span] = int32(i)
		}
	}
}

func (b *contents) addNotes(p *profile.Profile) {
	var clipped int64
	for i := range p.Ranges {
		if p.Ranges[i].Clipped {
			clipped++
		}
	}
	p.Note(clipped, "Ranges still open when the window closed, and clipped there")
	full := func(what string, limit, dropped int64) {
		p.Note(dropped, fmt.Sprintf("%s dropped past the window's cap of %d", what, limit))
	}
	full("Ranges", b.ranges.limit, b.ranges.dropped.Load())
	full("Attribute lists", b.annotations.limit, b.annotations.dropped.Load())
	full("Marks", b.marks.limit, b.marks.dropped.Load())
	full("Counter values", b.samples.limit, b.samples.dropped.Load())
	full("Allocations", b.blocks.limit, b.blocks.dropped.Load())
	p.Note(b.textDropped.Load(), fmt.Sprintf("Names and attributes dropped past %d MiB of text", MaxText>>20))
	p.Note(b.strayFrees.Load(), "Frees ignored, being repeated or of a block that the window did not record")
	p.Note(b.badSizes.Load(), "Allocations ignored for a negative or impossible size")
}
