package timeline

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// longestWindow is about a year, which keeps sums of times within range.
	longestWindow = 1 << 45 * time.Microsecond
	// chunkSize is how many ranges are allocated at once.
	chunkSize = 1 << 12
)

// row is a lane as the file names it. Each asynchronous operation has one of its own.
type row struct {
	process, thread label
	async           bool
}

// position is a time on a lane.
type position struct {
	lane int32
	at   time.Duration
}

// extra is what only a few slices have.
type extra struct {
	correlation, stream label
	cycle               int64
}

// collector gathers events. It takes every slice for a range until the file's end, as only then is
// it sure whose file it is, and so which slices stand for something else.
type collector struct {
	p profile.Profile
	// chunks holds the ranges until their number is known, as growing one slice would copy them often.
	chunks [][]profile.Range
	kinds  map[profile.Kind]*profile.Kind
	extras map[int32]extra

	rows  []row
	lanes map[row]int32
	// laneOf has the lane of each range, and markLanes of each mark.
	laneOf, markLanes []int32
	// open has each lane's slices that have begun and not ended.
	open         map[int32][]int32
	processNames map[label]string
	threadNames  map[row]string
	// launches has the start of each of our launches' arrows. They come in the order of the device's slices.
	launches []position

	untimed, strayEnds int64
}

func newCollector() *collector {
	return &collector{
		kinds: map[profile.Kind]*profile.Kind{}, extras: map[int32]extra{}, lanes: map[row]int32{}, open: map[int32][]int32{},
		processNames: map[label]string{}, threadNames: map[row]string{},
	}
}

var errTime = errors.New("ts and dur are not microseconds within a window")

// add returns an error for an event that we would not have written.
func (c *collector) add(e *event) (err error) {
	thread := row{process: e.Process, thread: e.Thread}
	start, timed := e.Start.In(time.Microsecond)
	length, hasLength := e.Duration.In(time.Microsecond)
	switch {
	case e.Phase == "M" && e.Name == "process_name":
		c.processNames[e.Process] = e.Args.Name
	case e.Phase == "M" && e.Name == "thread_name":
		c.threadNames[thread] = e.Args.Name
	case e.Phase == "M" || e.Phase == "":
	case !timed || length < 0 || e.Phase == "X" && !hasLength:
		c.untimed++
		return errTime
	default:
		err = c.addTimed(e, thread, start, start+length)
	}
	if start < 0 || start+length > longestWindow {
		return errTime
	}
	return err
}

func (c *collector) addTimed(e *event, thread row, start, end time.Duration) error {
	operation := func() int32 { return c.lane(row{e.Process, label(e.Category) + " " + e.ID + e.ScopedID, true}) }
	switch e.Phase {
	case "X":
		return c.addSlice(e, c.lane(thread), start, end)
	case "B":
		return c.begin(e, c.lane(thread), start)
	case "b", "S":
		return c.begin(e, operation(), start)
	case "E":
		c.end(c.lane(thread), "", start)
	case "e", "F":
		c.end(operation(), e.Name, start)
	case "i", "I", "R":
		return c.addMark(e, c.lane(thread), start)
	case "n":
		return c.addMark(e, operation(), start)
	case "s":
		if e.Category == launchFlow {
			c.launches = append(c.launches, position{c.lane(thread), start})
		}
	}
	return nil
}

func (c *collector) lane(r row) int32 {
	lane, known := c.lanes[r]
	if !known {
		lane = int32(len(c.rows))
		c.lanes[r], c.rows = lane, append(c.rows, r)
	}
	return lane
}

func (c *collector) kind(kind profile.Kind) *profile.Kind {
	shared := c.kinds[kind]
	if shared == nil {
		shared = new(profile.Kind)
		*shared, c.kinds[kind] = kind, shared
	}
	return shared
}

func (c *collector) slice(i int32) *profile.Range { return &c.chunks[i/chunkSize][i%chunkSize] }

func (c *collector) addSlice(e *event, lane int32, start, end time.Duration) error {
	if len(c.laneOf)%chunkSize == 0 {
		c.chunks = append(c.chunks, make([]profile.Range, chunkSize))
	}
	i := int32(len(c.laneOf))
	ids, err := e.Args.ids()
	*c.slice(i) = profile.Range{
		Kind:  c.kind(profile.Kind{Name: e.Name, Domain: e.Category, Guard: cmp.Or(e.Args.Guard, e.Name)}),
		Start: start, End: end, IDs: ids, Parent: e.Args.Parent, Clipped: e.Args.Clipped, Detail: e.detail,
	}
	if x := (extra{e.Args.Correlation, e.Args.Stream, e.Args.Cycle}); x != (extra{}) {
		c.extras[i] = x
	}
	c.laneOf = append(c.laneOf, lane)
	return err
}

func (c *collector) begin(e *event, lane int32, at time.Duration) error {
	c.open[lane] = append(c.open[lane], int32(len(c.laneOf)))
	return c.addSlice(e, lane, at, at)
}

// end closes a lane's innermost slice or, as asynchronous ones may overlap, a recent one of that name.
func (c *collector) end(lane int32, name string, at time.Duration) {
	const recent = 16
	open := c.open[lane]
	last := len(open) - 1
	if last < 0 {
		c.strayEnds++
		return
	}
	for n := last; name != "" && n >= max(0, last-recent); n-- {
		if c.slice(open[n]).Name == name {
			last = n
			break
		}
	}
	s := c.slice(open[last])
	s.End = max(s.Start, at)
	if c.open[lane] = slices.Delete(open, last, last+1); len(open) == 1 {
		delete(c.open, lane)
	}
}

func (c *collector) addMark(e *event, lane int32, at time.Duration) error {
	ids, err := e.Args.ids()
	link, linkErr := e.Args.link()
	c.p.Marks = append(c.p.Marks, profile.Mark{Name: e.Name, IDs: ids, Link: link, At: at, Range: e.Args.Parent, Detail: e.detail})
	c.markLanes = append(c.markLanes, lane)
	return cmp.Or(err, linkErr)
}

// extent returns the first and the last time of all the slices and marks.
func (c *collector) extent() (first, last time.Duration) {
	seen := false
	include := func(start, end time.Duration) {
		if !seen {
			first, last, seen = start, end, true
		}
		first, last = min(first, start), max(last, end)
	}
	for i := range int32(len(c.laneOf)) {
		include(c.slice(i).Start, c.slice(i).End)
	}
	for i := range c.p.Marks {
		include(c.p.Marks[i].At, c.p.Marks[i].At)
	}
	return first, last
}

// takeRanges ends the open slices at last, and gives the profile those that isRange accepts.
func (c *collector) takeRanges(last time.Duration, isRange func(*profile.Range, row, extra) bool) {
	for _, open := range c.open {
		for _, i := range open {
			c.slice(i).End, c.slice(i).Clipped = last, true
		}
	}
	c.p.Ranges = make([]profile.Range, 0, len(c.laneOf))
	for i, lane := range c.laneOf {
		if s := c.slice(int32(i)); isRange(s, c.rows[lane], c.extras[int32(i)]) {
			c.laneOf[len(c.p.Ranges)] = lane
			c.p.Ranges = append(c.p.Ranges, *s)
		}
	}
	c.laneOf, c.chunks, c.extras = c.laneOf[:len(c.p.Ranges)], nil, nil
	c.p.Note(c.untimed, "Events with no valid time, which are left out")
	c.p.Note(c.strayEnds, "Ends of slices with no beginning, which are left out")
}

// rangesAt returns the outermost range that begins at each position and that wanted accepts, or None.
func (c *collector) rangesAt(positions []position, wanted func(*profile.Range) bool) []int32 {
	if len(positions) == 0 {
		return nil
	}
	rangeAt := make(map[position]int32, len(positions))
	for _, at := range positions {
		rangeAt[at] = profile.None
	}
	for i := range c.p.Ranges {
		if at := (position{c.laneOf[i], c.p.Ranges[i].Start}); rangeAt[at] == profile.None && wanted(&c.p.Ranges[i]) {
			rangeAt[at] = int32(i)
		}
	}
	found := make([]int32, len(positions))
	for i, at := range positions {
		found[i] = rangeAt[at]
	}
	return found
}
