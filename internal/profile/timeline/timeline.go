// Package timeline writes a profile in Chrome's trace event format, for Perfetto,
// chrome://tracing and speedscope. It reads those files, and any other program's.
package timeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Version is the version of the file, which otherData.version gives.
const Version = 1

// The processes of the picture, and the tracks that users do not name.
const (
	hostPID, devicePID, runtimePID = 1, 2, 3

	defaultTrack, stepTrack, markTrack = "ranges", "steps", "marks"
)

// The words that the writer and the reader share.
const (
	generator  = "rangebridge"
	stepPrefix = "ProfileStep#"
	notePrefix = "Note: "
	launchFlow = "launch"
)

type writer struct {
	encoder
	*profile.Profile
	host, device, runtime layout
	flows                 int64
}

// Write streams the timeline, and stops soon after a write fails.
func Write(to io.Writer, c *profile.Profile) error {
	w := &writer{encoder: encoder{to: to}, Profile: c}
	w.open('{')
	w.header()
	w.key("traceEvents").open('[')
	if len(c.Steps) > 0 {
		w.host.track(stepTrack) // on top
	}
	for _, part := range []func(){w.ranges, w.steps, w.marks, w.links, w.deviceWork, w.counters, w.pauses} {
		part()
		// Each later part needs every range's slice.
		if w.err != nil {
			return w.err
		}
	}
	w.nameLanes(hostPID, "Go", &w.host)
	w.nameLanes(devicePID, "GPU", &w.device)
	w.nameLanes(runtimePID, "Go runtime", &w.runtime)
	w.buf = append(w.buf, "\n]}\n"...)
	return w.flush()
}

func (w *writer) header() {
	w.key("displayTimeUnit").text("ms")
	w.key("otherData").open('{')
	w.key("generator").text(generator)
	w.key("version").int(Version)
	// Events count from here, since viewers round times as large as the epoch's.
	w.key("began").text(w.Began.UTC().Format(time.RFC3339Nano))
	w.key("notes").open('[')
	for _, note := range w.Notes {
		w.comma()
		w.text(note)
	}
	w.close(']')
	w.key("length_ns").int(int64(w.Length))
	w.key("ranges").int(int64(len(w.Ranges)))
	if use := w.MemoryUse(); use != nil {
		encoded, _ := json.Marshal(use) // numbers and strings cannot fail
		w.key("memory")
		w.buf = append(w.buf, encoded...)
	}
	w.close('}')
}

// slice begins a complete event, and leaves its args open.
func (w *writer) slice(name, category string, pid int, s *slice) {
	w.event("X", name, pid, s.lane.id)
	w.key("cat").text(category)
	w.key("ts").micros(s.start)
	w.key("dur").micros(s.end - s.start)
	w.key("args").open('{')
}

func (w *writer) closeArgs() {
	w.close('}')
	w.close('}')
}

// ranges comes first, so that a slice has its range's index.
func (w *writer) ranges() {
	w.host.slices = make([]slice, 0, len(w.Ranges)+len(w.Steps)+1)
	for i := 0; i < len(w.Ranges) && w.err == nil; i++ {
		r := &w.Ranges[i]
		track := cmp.Or(r.Track, defaultTrack)
		if track == stepTrack || track == markTrack {
			track += " " // ours are laid out apart
		}
		w.host.place(track, r.Start, r.End, r.Parent)
		w.slice(r.Name, r.Domain, hostPID, &w.host.slices[i])
		w.ids(&r.IDs)
		if r.Clipped {
			w.key("clipped").bool(true)
		}
		w.attributes(w.Attributes[int32(i)])
		if r.Guard != r.Name {
			w.key("guard").text(r.Guard)
		}
		w.parent(r.Parent)
		w.closeArgs()
	}
}

// parent gives a range by its place among the ranges. Neither lanes nor ids always tell it.
func (w *writer) parent(rng int32) {
	if rng != profile.None {
		w.key("parent").int(int64(rng))
	}
}

func (w *writer) ids(ids *payload.IDs) {
	if !ids.Valid() {
		return
	}
	w.key(payload.KeyTrace).hex(ids.Trace[:])
	w.key(payload.KeySpan).hex(ids.Span[:])
	if ids.Parent != [8]byte{} {
		w.key(payload.KeyParent).hex(ids.Parent[:])
	}
	w.key(payload.KeySampled).bool(ids.Sampled)
	w.key(payload.KeyOwnSpan).bool(!ids.Borrowed)
}

// attributes go in an object of their own, where no key can hide one of ours.
func (w *writer) attributes(attrs []attribute.KeyValue) {
	if len(attrs) == 0 {
		return
	}
	w.key("attributes").open('{')
	// NewSet keeps each key's last value, and sorts its argument.
	set := attribute.NewSet(slices.Clone(attrs)...)
	for _, kv := range set.ToSlice() {
		w.attribute(kv)
	}
	w.close('}')
}

func (w *writer) steps() {
	for _, s := range w.Steps {
		// One step ends where the next begins.
		w.host.place(stepTrack, s.Start, s.End-1, profile.None)
		w.slice(fmt.Sprint(stepPrefix, s.Number), stepTrack, hostPID, &w.host.slices[len(w.host.slices)-1])
		w.closeArgs()
	}
}

func (w *writer) instant(name string, rng int32, at time.Duration) {
	var on *lane
	if rng != profile.None {
		on = w.host.slices[rng].lane
	} else if t := w.host.track(markTrack); len(t.lanes) > 0 {
		on = t.lanes[0]
	} else {
		on = w.host.take(t, 0, 0)
	}
	w.event("i", name, hostPID, on.id)
	w.key("s").text("t")
	w.key("ts").micros(at)
	w.key("args").open('{')
}

func (w *writer) marks() {
	// Viewers do not show otherData, so the notes are marks as well.
	for _, note := range w.Notes {
		w.instant(notePrefix+note, profile.None, 0)
		w.closeArgs()
	}
	for i := range w.Marks {
		m := &w.Marks[i]
		w.instant(m.Name, m.Range, m.At)
		w.ids(&m.IDs)
		if m.Link.Valid() {
			w.key(payload.KeyLinkTrace).hex(m.Link.Trace[:])
			w.key(payload.KeyLinkSpan).hex(m.Link.Span[:])
		}
		w.parent(m.Range)
		w.closeArgs()
	}
}

// links draws one arrow for each linked pair, from the earlier to the later.
func (w *writer) links() {
	owners := map[[8]byte]int32{}
	for i := range w.Marks {
		if m := &w.Marks[i]; m.Link.Valid() {
			owners[m.Link.Span] = profile.None
		}
	}
	for i := 0; i < len(w.Ranges) && len(owners) > 0; i++ {
		if ids := &w.Ranges[i].IDs; !ids.Borrowed && owners[ids.Span] == profile.None {
			owners[ids.Span] = int32(i)
		}
	}
	drawn := map[[2]int32]bool{}
	for i := range w.Marks {
		m := &w.Marks[i]
		other, linked := owners[m.Link.Span]
		pair := [2]int32{min(m.Range, other), max(m.Range, other)}
		if linked && pair[0] != profile.None && pair[0] != pair[1] && !drawn[pair] {
			drawn[pair] = true
			w.flow("link", &w.host.slices[pair[0]], hostPID, &w.host.slices[pair[1]])
		}
	}
}

func (w *writer) flow(name string, from *slice, toPID int, to *slice) {
	w.flows++
	end := func(phase string, pid int, s *slice) {
		w.event(phase, name, pid, s.lane.id)
		w.key("cat").text(name)
		w.key("id").int(w.flows)
		w.key("bp").text("e") // binds to the slice at this time, not the next
		w.key("ts").micros(s.start)
		w.close('}')
	}
	end("s", hostPID, from)
	end("f", toPID, to)
}

func (w *writer) deviceWork() {
	work := slices.SortedFunc(slices.Values(w.Device), func(a, b profile.DeviceWork) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	// Pairs of events on one stream may nest, and one may end as the next begins.
	around := map[string][]int32{}
	for i, d := range work {
		stack, parent, start := around[d.Stream], profile.None, d.Start
		for len(stack) > 0 && parent == profile.None {
			top := stack[len(stack)-1]
			if end := w.device.slices[top].end; end > start+slack {
				parent = top
			} else {
				stack, start = stack[:len(stack)-1], max(start, end+1)
			}
		}
		around[d.Stream] = append(stack, int32(i))
		w.device.place(d.Stream, start, d.End, parent)
		s := &w.device.slices[i]
		w.slice(w.Ranges[d.Launch].Name, "device", devicePID, s)
		w.closeArgs()
		w.flow(launchFlow, &w.host.slices[d.Launch], devicePID, s)
	}
}

func (w *writer) counters() {
	for _, s := range w.Samples {
		w.event("C", s.Name, hostPID, 0)
		w.key("ts").micros(s.At)
		w.key("args").open('{')
		w.key("value").int(s.Value)
		w.closeArgs()
	}
}

// pauses have a process of their own, so that the host's slices are still only ranges and steps.
func (w *writer) pauses() {
	for i, p := range w.Pauses {
		w.runtime.place("GC pauses", p.Start, p.End, profile.None)
		w.slice("GC pause", "gc", runtimePID, &w.runtime.slices[i])
		w.key("cycle").int(p.Cycle)
		w.closeArgs()
	}
}

func (w *writer) nameLanes(pid int, process string, l *layout) {
	if pid != hostPID && l.lanes == 0 {
		return
	}
	meta := func(kind string, tid int, key string) *encoder {
		w.event("M", kind, pid, tid)
		w.key("args").open('{')
		return w.key(key)
	}
	meta("process_name", 0, "name").text(process)
	w.closeArgs()
	var order int64
	for _, t := range l.tracks {
		for _, lane := range t.lanes {
			order++
			meta("thread_name", lane.id, "name").text(lane.name())
			w.closeArgs()
			meta("thread_sort_index", lane.id, "sort_index").int(order)
			w.closeArgs()
		}
	}
}
