package nsight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// FromProfile presents a profile as a report, so that the same questions can be asked of it.
// It has no threads. Each piece of device work becomes a kernel, with its own name or else
// its range's, and a call of no length that launched it.
func FromProfile(p *profile.Profile) *Report {
	r := &Report{window: p, threads: []globalID{0}, Epoch: p.Began.UnixNano(), seed: uint64(p.Began.UnixNano())}
	r.capture.length = p.Length
	r.Events, r.ids = make([]Event, 0, len(p.Ranges)+2*len(p.Device)), make([]payload.IDs, 0, len(p.Ranges))
	for i := range p.Ranges {
		rng := &p.Ranges[i]
		e := Event{Start: rng.Start, End: rng.End, Parent: rng.Parent, Unclosed: rng.Clipped, ref: None, traits: ours}
		if rng.Is(profile.Kept) {
			e.traits |= kept
		}
		if rng.IDs.Valid() {
			e.ref, r.ids = int32(len(r.ids)), append(r.ids, rng.IDs)
		}
		r.Events = append(r.Events, e)
	}
	work := slices.DeleteFunc(slices.Clone(p.Device), func(w profile.DeviceWork) bool { return w.Launch == profile.None })
	r.windowWork = work
	for _, w := range work {
		at := p.Ranges[w.Launch].Start
		r.Events = append(r.Events, Event{Start: at, End: at, Parent: w.Launch, Kind: Call})
	}
	for i, w := range work {
		r.Events = append(r.Events, Event{Start: w.Start, End: w.End, Parent: int32(len(p.Ranges) + i), Kind: Kernel})
	}
	r.first[Call], r.first[Kernel] = int32(len(p.Ranges)), int32(len(p.Ranges)+len(work))
	for kind := Kernel + 1; kind <= kinds; kind++ {
		r.first[kind] = int32(len(r.Events))
	}
	r.findAnchors()
	r.relateWindowMarks()
	return r
}

// IsWindow reports whether the report came from [FromProfile].
func (r *Report) IsWindow() bool { return r.window != nil }

func (r *Report) relateWindowMarks() {
	var keptSpans []spanInProcess
	for _, m := range r.window.Marks {
		switch role := roleOf(m.Name, m.IDs, m.Link); {
		case !m.IDs.Valid():
		case role == roleLink:
			r.Links = append(r.Links, Link{m.IDs.Span, m.Link.Span})
		case role == roleKept:
			keptSpans = append(keptSpans, spanInProcess{spanKey: spanKey{m.IDs.Trace, m.IDs.Span}})
		case role == roleRename && !m.IDs.Borrowed:
			r.renames = append(r.renames, rename{m.IDs.Span, strings.TrimPrefix(m.Name, payload.MarkRenamed)})
		}
	}
	r.markKept(keptSpans, map[spanInProcess][8]byte{})
}

func (r *Report) describeWindow(ctx context.Context, want func(int32) bool, yield func(int32, *Detail) error) error {
	var d Detail
	severalServices := r.window.HasSeveralServices()
	for i := range int32(len(r.Events)) {
		if !want(i) {
			continue
		}
		named := i
		for r.Events[named].Kind != Range {
			named = r.Events[named].Parent
		}
		kind := r.window.Ranges[named].Kind
		d = Detail{Name: clean(kind.Name), Domain: kind.Domain}
		if severalServices {
			d.Service = kind.Service
		}
		if r.Events[i].Kind == Kernel {
			d.Name = clean(cmp.Or(r.windowWork[i-r.first[Kernel]].Name, kind.Name))
		}
		if err := cmp.Or(ctx.Err(), yield(i, &d)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) windowMarks(yield func(*Mark)) {
	hasError := map[int32]bool{}
	for _, m := range r.window.Marks {
		// A mark in a range that does not have its ids is another program's, whatever its name.
		if !m.IDs.Valid() && m.Range != None || roleOf(m.Name, m.IDs, m.Link) == roleEvent {
			name, isError := clean(m.Name), m.Name == payload.MarkError
			if m.Inferred {
				name = fmt.Sprintf("inferred, for %v: %s", m.Length.Round(time.Microsecond), name)
			}
			if isError {
				hasError[m.Range] = true
			}
			yield(&Mark{Name: name, Time: m.At, IDs: m.IDs, IsError: isError, Holder: m.Range})
		}
	}
	for i := range int32(len(r.window.Ranges)) {
		if rng := &r.window.Ranges[i]; rng.Is(profile.Failed) && !hasError[i] {
			yield(&Mark{Name: "error status", Time: rng.End, IsError: true, Holder: i})
		}
	}
}

// Paused returns for how much of an event the garbage collector had stopped the program.
// Only a window records that.
func (r *Report) Paused(e *Event) (total time.Duration) {
	if !r.IsWindow() {
		return 0
	}
	pauses := r.window.Pauses
	for _, p := range pauses[sort.Search(len(pauses), func(i int) bool { return pauses[i].End > e.Start }):] {
		if p.Start >= e.End {
			break
		}
		total += min(p.End, e.End) - max(p.Start, e.Start)
	}
	return total
}
