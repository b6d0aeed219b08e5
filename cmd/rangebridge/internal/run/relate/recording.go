package relate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// The caps of a [Recording].
const (
	MaxRecorded = 1_000_000
	// maxKinds counts each name once for each thread.
	maxKinds      = 100_000
	maxAttributes = 128 << 20 / heapgrowth.PerLiveByte // bytes
)

// leftOut is the End of a recorded range that proved too short.
const leftOut = -1

// Recording gathers ranges for a profile, sampled or not, with rangebridge's own among them.
type Recording struct {
	began   time.Duration
	profile profile.Profile
	kinds   map[kindKey]*profile.Kind
	others  profile.Kind
	texts   texts
	// callers holds the span that a traceparent names, for each range directly inside one.
	callers map[int32]spanKey

	attributeBytes, pastCap int
	// lastMarked is the highest index of a range that holds a mark.
	lastMarked int32
}

type spanKey struct {
	trace [16]byte
	span  [8]byte
}

type kindKey struct {
	name, domain string
	thread       ring.Thread
}

// NewRecording begins a profile at the present, which is now on the records' clock.
func NewRecording(now time.Duration) *Recording {
	const others = "(other names)"
	return &Recording{
		began: now, lastMarked: profile.None, kinds: map[kindKey]*profile.Kind{}, others: profile.Kind{Name: others, Guard: others},
		callers: map[int32]spanKey{},
		profile: profile.Profile{Began: time.Now(), Attributes: map[int32][]attribute.KeyValue{}},
	}
}

// begin returns the index of the new range, or of its parent if it is a mark or is past the cap.
func (r *Recording) begin(n *node, record *ring.Record) int32 {
	p, parent := &r.profile, n.at.recorded
	if len(p.Ranges)+len(p.Marks) >= MaxRecorded {
		r.pastCap++
		return parent
	}
	kind, start := r.kind(kindKey{r.texts.clean(n.name), n.domain, *n.thread}), max(0, n.start-r.began)
	if n.mark {
		p.Marks = append(p.Marks, profile.Mark{Name: kind.Name, IDs: record.IDs, At: start, Range: parent})
		r.lastMarked = max(r.lastMarked, parent)
		return parent
	}
	if parent != profile.None {
		start = max(start, p.Ranges[parent].Start)
	}
	p.Ranges = append(p.Ranges, profile.Range{Kind: kind, Start: start, IDs: record.IDs, Parent: parent})
	index := int32(len(p.Ranges) - 1)
	if n.at.joins {
		r.callers[index] = spanKey{n.at.anchor.Trace, n.at.anchor.Span}
	}
	return index
}

func (r *Recording) kind(key kindKey) *profile.Kind {
	if kind := r.kinds[key]; kind != nil {
		return kind
	}
	if len(r.kinds) >= maxKinds {
		return &r.others
	}
	track := fmt.Sprintf("process %d, thread %d", key.thread.Process, key.thread.ID)
	if key.thread.Name != "" {
		track += ": " + key.thread.Name
	}
	r.kinds[key] = &profile.Kind{Name: key.name, Guard: key.name, Domain: key.domain, Track: track}
	return r.kinds[key]
}

func (r *Recording) end(n *node, end time.Duration, unclosed, tooShort bool) {
	p, index := &r.profile, n.inside.recorded
	recorded := &p.Ranges[index]
	if !tooShort {
		recorded.End, recorded.Clipped = max(recorded.Start, end-r.began), unclosed
		if len(n.attributes) > 0 && r.attributeBytes < maxAttributes {
			p.Attributes[index] = slices.Clone(n.attributes)
			r.attributeBytes += (&outbox.Span{Attributes: n.attributes}).Footprint()
		}
		return
	}
	recorded.End = leftOut
	// Its place is used again, unless something refers to it.
	if int(index) == len(p.Ranges)-1 && !n.stillReferenced && index > r.lastMarked {
		p.Ranges = p.Ranges[:index]
		delete(r.callers, index)
	}
}

// joinCallers puts a worker's ranges under the span that their traceparent names, if the
// profile has it. That must wait for the end, as the worker's ring may be read first.
func (r *Recording) joinCallers() {
	ranges, found := r.profile.Ranges, make(map[spanKey]int32, len(r.callers))
	for _, caller := range r.callers {
		found[caller] = profile.None
	}
	for i := range ranges {
		key := spanKey{ranges[i].IDs.Trace, ranges[i].IDs.Span}
		if found[key] == profile.None && ranges[i].IDs.HasOwnSpan() {
			found[key] = int32(i)
		}
	}
	for i, caller := range r.callers {
		if parent := found[caller]; parent != profile.None && ranges[parent].Start < ranges[i].Start {
			ranges[i].Parent = parent
		}
	}
}

// Profile ends the recording. Every range must have ended.
func (r *Recording) Profile(now time.Duration) *profile.Profile {
	r.joinCallers()
	p := r.profile
	p.Length = now - r.began
	var order []int32
	for i := range p.Ranges {
		if p.Ranges[i].End != leftOut {
			order = append(order, int32(i))
		}
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.Ranges[a].Start, p.Ranges[b].Start), cmp.Compare(a, b))
	})
	position := make([]int32, len(p.Ranges))
	for to, from := range order {
		position[from] = int32(to)
	}
	// survivor gives the new index of a range, or of its nearest ancestor that was not left out.
	survivor := func(i int32) int32 {
		for i != profile.None && r.profile.Ranges[i].End == leftOut {
			i = r.profile.Ranges[i].Parent
		}
		if i == profile.None {
			return i
		}
		return position[i]
	}

	p.Ranges, p.Attributes = make([]profile.Range, len(order)), map[int32][]attribute.KeyValue{}
	for to, from := range order {
		p.Ranges[to] = r.profile.Ranges[from]
		p.Ranges[to].Parent = survivor(p.Ranges[to].Parent)
	}
	for from, list := range r.profile.Attributes {
		p.Attributes[position[from]] = list
	}
	for i := range p.Marks {
		p.Marks[i].Range = survivor(p.Marks[i].Range)
	}
	slices.SortStableFunc(p.Marks, func(a, b profile.Mark) int { return cmp.Compare(a.At, b.At) })
	if len(p.Ranges) == 0 {
		p.Notes = append(p.Notes, "The profile has no ranges: the command made none through NVTX or ITT, or the flags left them all out.")
	}
	p.Note(int64(r.pastCap), fmt.Sprintf("Ranges and marks past the first %d, which are missing", MaxRecorded))
	return &p
}

// PastCap returns how many ranges and marks found no room.
func (r *Recording) PastCap() int { return r.pastCap }
