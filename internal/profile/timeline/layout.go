package timeline

import (
	"container/heap"
	"fmt"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// slack is how far an edge may be moved to keep it off its neighbour's. Viewers
// add times as floats, and then misnest slices whose edges are equal.
const slack = 200 * time.Nanosecond

// slice is a range as it is drawn.
type slice struct {
	start, end time.Duration
	// taken is the end of the last child drawn inside it.
	taken time.Duration
	lane  *lane
}

// lane is one row of the picture. Slices on it nest, or do not touch.
type lane struct {
	id    int
	track *track
	nth   int
	taken time.Duration
}

func (l *lane) name() string {
	if l.nth == 0 {
		return l.track.name
	}
	return fmt.Sprintf("%s (%d)", l.track.name, l.nth+1)
}

// track is the lanes that share a name.
type track struct {
	name       string
	lanes      []*lane
	busy, free lanes
}

// layout puts slices on lanes.
type layout struct {
	slices []slice
	tracks []*track
	byName map[string]*track
	lanes  int
}

// place adds the next slice, in order of start: inside its parent if that has
// room, and otherwise on the first free lane of its track.
func (l *layout) place(trackName string, start, end time.Duration, parent int32) {
	if parent != profile.None && l.slices[parent].lane.track.name == trackName {
		p := &l.slices[parent]
		from := max(start, p.taken+1)
		to := min(max(end, from+1), p.end-1)
		if from < to && from-start <= slack && end-to <= slack {
			p.taken = to
			l.slices = append(l.slices, slice{from, to, from, p.lane})
			return
		}
	}
	end = max(end, start+1)
	l.slices = append(l.slices, slice{start, end, start, l.take(l.track(trackName), start, end)})
}

func (l *layout) track(name string) *track {
	t := l.byName[name]
	if t == nil {
		t = &track{name: name}
		t.busy.less = func(a, b *lane) bool { return a.taken < b.taken }
		t.free.less = func(a, b *lane) bool { return a.nth < b.nth }
		if l.byName == nil {
			l.byName = map[string]*track{}
		}
		l.byName[name], l.tracks = t, append(l.tracks, t)
	}
	return t
}

func (l *layout) take(t *track, start, end time.Duration) *lane {
	for t.busy.Len() > 0 && t.busy.items[0].taken < start {
		heap.Push(&t.free, heap.Pop(&t.busy))
	}
	var chosen *lane
	if t.free.Len() > 0 {
		chosen, _ = heap.Pop(&t.free).(*lane)
	} else {
		l.lanes++
		chosen = &lane{id: l.lanes, track: t, nth: len(t.lanes)}
		t.lanes = append(t.lanes, chosen)
	}
	chosen.taken = end
	heap.Push(&t.busy, chosen)
	return chosen
}

// lanes is a heap.
type lanes struct {
	items []*lane
	less  func(a, b *lane) bool
}

func (h *lanes) Len() int           { return len(h.items) }
func (h *lanes) Less(i, j int) bool { return h.less(h.items[i], h.items[j]) }
func (h *lanes) Swap(i, j int)      { h.items[i], h.items[j] = h.items[j], h.items[i] }

func (h *lanes) Push(x any) {
	l, _ := x.(*lane)
	h.items = append(h.items, l)
}

func (h *lanes) Pop() any {
	last := h.items[len(h.items)-1]
	h.items = h.items[:len(h.items)-1]
	return last
}
