package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// maxRanges is the most that a window can keep.
	maxRanges = 1 << 30
	// maxMicros is about a year, which keeps sums of times within range.
	maxMicros = 1 << 45
	// chunkSize is how many ranges are allocated at once.
	chunkSize = 1 << 12
)

// event has the fields that are read, of any kind of event.
type event struct {
	Phase    string    `json:"ph"`
	Name     string    `json:"name"`
	Category string    `json:"cat"`
	Process  int       `json:"pid"`
	Lane     int32     `json:"tid"`
	Micros   float64   `json:"ts"`
	Duration float64   `json:"dur"`
	Args     arguments `json:"args"`
}

type arguments struct {
	Trace      string `json:"trace_id"`
	Span       string `json:"span_id"`
	ParentSpan string `json:"parent_span_id"`
	LinkTrace  string `json:"link_trace_id"`
	LinkSpan   string `json:"link_span_id"`
	Sampled    bool   `json:"sampled"`
	OwnSpan    bool   `json:"own_span"`
	Clipped    bool   `json:"clipped"`
	Guard      string `json:"guard"`
	Parent     int32  `json:"parent"`
	Cycle      int64  `json:"cycle"`
}

// position is a time on one of the host's lanes.
type position struct {
	lane int32
	at   time.Duration
}

// collector turns events into a profile.
type collector struct {
	p profile.Profile
	// chunks holds the ranges until their number is known, as growing one slice would copy them often.
	chunks [][]profile.Range
	kinds  map[profile.Kind]*profile.Kind
	// lanes has the lane of each range, and markLanes of each mark.
	lanes, markLanes []int32
	// launches has the start of each launch's arrow. They come in the order of the device's slices.
	launches []position
}

func newCollector() *collector { return &collector{kinds: map[profile.Kind]*profile.Kind{}} }

func (c *collector) count() int { return len(c.lanes) }

func (c *collector) add(e *event) error {
	if e.Micros < 0 || e.Duration < 0 || e.Micros+e.Duration > maxMicros {
		return fmt.Errorf("ts %g and dur %g are not microseconds within a window", e.Micros, e.Duration)
	}
	start := time.Duration(math.Round(e.Micros * 1000))
	end := start + time.Duration(math.Round(e.Duration*1000))
	c.p.Length = max(c.p.Length, end)
	switch isSlice := e.Phase == "X"; {
	case isSlice && e.Process == hostPID:
		return c.addHostSlice(e, start, end)
	case isSlice && e.Process == devicePID:
		c.p.Device = append(c.p.Device, profile.DeviceWork{Start: start, End: end, Launch: profile.None})
	case isSlice && e.Process == runtimePID:
		c.p.Pauses = append(c.p.Pauses, profile.Pause{Start: start, End: end, Cycle: e.Args.Cycle})
	case e.Phase == "s" && e.Category == launchFlow:
		c.launches = append(c.launches, position{e.Lane, start})
	case e.Phase == "i":
		return c.addMark(e, start)
	}
	return nil
}

func (c *collector) addHostSlice(e *event, start, end time.Duration) error {
	if digits, ok := strings.CutPrefix(e.Name, stepPrefix); ok && e.Category == stepTrack {
		if number, err := strconv.Atoi(digits); err == nil {
			// A step is drawn a nanosecond short.
			c.p.Steps = append(c.p.Steps, profile.Step{Number: number, Start: start, End: end + 1})
			return nil
		}
	}
	if c.count() == maxRanges {
		return fmt.Errorf("no window has over %d ranges", maxRanges)
	}
	kind := profile.Kind{Name: e.Name, Domain: e.Category, Guard: cmp.Or(e.Args.Guard, e.Name)}
	shared := c.kinds[kind]
	if shared == nil {
		shared = new(profile.Kind)
		*shared, c.kinds[kind] = kind, shared
	}
	if c.count()%chunkSize == 0 {
		c.chunks = append(c.chunks, make([]profile.Range, 0, chunkSize))
	}
	ids, err := e.Args.ids()
	last := &c.chunks[len(c.chunks)-1]
	*last = append(*last, profile.Range{Kind: shared, Start: start, End: end, IDs: ids, Parent: e.Args.Parent, Clipped: e.Args.Clipped})
	c.lanes = append(c.lanes, e.Lane)
	return err
}

func (c *collector) addMark(e *event, at time.Duration) error {
	if at == 0 && strings.HasPrefix(e.Name, notePrefix) {
		return nil // the header has it
	}
	ids, err := e.Args.ids()
	m := profile.Mark{Name: e.Name, IDs: ids, At: at, Range: e.Args.Parent}
	err = cmp.Or(err, decodeID(m.Link.Trace[:], e.Args.LinkTrace), decodeID(m.Link.Span[:], e.Args.LinkSpan))
	c.p.Marks, c.markLanes = append(c.p.Marks, m), append(c.markLanes, e.Lane)
	return err
}

func (a *arguments) ids() (ids payload.IDs, err error) {
	if a.Span == "" {
		return ids, nil
	}
	ids.Sampled, ids.Borrowed = a.Sampled, !a.OwnSpan
	err = cmp.Or(decodeID(ids.Trace[:], a.Trace), decodeID(ids.Span[:], a.Span), decodeID(ids.Parent[:], a.ParentSpan))
	return ids, err
}

func decodeID(id []byte, digits string) error {
	if digits != "" && !payload.DecodeID(id, digits) {
		return errors.New("an id is not hex of the right length")
	}
	return nil
}

func (c *collector) finish(h *header) *profile.Profile {
	p := c.p
	p.Ranges, c.chunks = slices.Concat(c.chunks...), nil
	p.Began, p.Notes, p.StoredMemoryUse, p.NamesOnly = h.Began, h.Notes, h.Memory, h.Ranges == nil
	p.Length = cmp.Or(h.Length, p.Length)
	switch {
	case h.Ranges == nil:
		p.Notes = append(p.Notes, "The first release wrote this timeline, and stored no guards or parents: "+inferred)
		c.inferParents(&p)
	case *h.Ranges != len(p.Ranges) || !parentsComeFirst(&p):
		p.Notes = append(p.Notes, "Ranges were added, removed or reordered after this timeline was written: "+inferred)
		c.inferParents(&p)
	}
	c.findLaunches(&p)
	return &p
}

const inferred = "parents are worked out from ids and from how the ranges are drawn."

// parentsComeFirst reports whether the ranges are still in order, with sound parents.
func parentsComeFirst(p *profile.Profile) bool {
	var latest time.Duration
	for i := range p.Ranges {
		r := &p.Ranges[i]
		if r.Parent < profile.None || int(r.Parent) >= i || r.Start+slack < latest {
			return false
		}
		latest = max(latest, r.Start)
	}
	return !slices.ContainsFunc(p.Marks, func(m profile.Mark) bool { return m.Range < profile.None || int(m.Range) >= len(p.Ranges) })
}

// findLaunches follows each arrow back. No two slices on a lane start together.
func (c *collector) findLaunches(p *profile.Profile) {
	if len(c.launches) == 0 || len(c.launches) != len(p.Device) {
		return
	}
	rangeAt := make(map[position]int32, len(c.launches))
	for _, at := range c.launches {
		rangeAt[at] = profile.None
	}
	for i := range p.Ranges {
		at := position{c.lanes[i], p.Ranges[i].Start}
		if _, wanted := rangeAt[at]; wanted {
			rangeAt[at] = int32(i)
		}
	}
	for i, at := range c.launches {
		p.Device[i].Launch = rangeAt[at]
	}
}
