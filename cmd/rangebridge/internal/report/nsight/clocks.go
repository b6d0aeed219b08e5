package nsight

import (
	"context"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"time"
)

// capture says when nsys was recording, and how the file's times relate to the timeline.
type capture struct {
	// shift is what --ts-normalize or --ts-shift added to every time in the file.
	shift time.Duration
	// length is where the timeline ends. It is 0 if the report does not say.
	length time.Duration
	// origin is 0 on the timeline as the system's clock read it. A range that was
	// open when the capture stopped is stamped with that clock.
	origin time.Duration
}

// holds reports whether a time on the timeline is within the capture.
func (c capture) holds(t time.Duration) bool { return c.length == 0 || 0 <= t && t <= c.length }

// earliestEpoch, the start of 2001, tells a time of day from a time since boot.
const earliestEpoch = 978_307_200 * int64(time.Second)

// readClocks sets the report's capture, its Epoch and the seed of its ids.
func (r *Report) readClocks(ctx context.Context) error {
	var failure error
	number := func(text string, err error) int64 {
		if err != nil {
			failure = err
		}
		n, _ := strconv.ParseInt(text, 10, 64) // 0 if it is absent
		return n
	}
	shift := number(r.exportSetting(ctx, "EXPORT_CONFIG_TIME_SHIFT"))
	askedShift := number(r.exportSetting(ctx, "EXPORT_PARAM_TIME_SHIFT"))
	length := number(r.value(ctx, "ANALYSIS_DETAILS", "duration", "true ORDER BY duration DESC"))
	origin := number(r.value(ctx, "ANALYSIS_DETAILS", "startTime", "true ORDER BY duration DESC")) - shift
	r.Epoch = number(r.value(ctx, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "true"))
	r.capture = capture{shift: time.Duration(shift), length: time.Duration(max(0, length)), origin: time.Duration(origin)}
	if err := r.correctForLostStop(ctx); err != nil {
		return err
	}

	// --ts-normalize shifts by the time of day, and the system's clock may give it too.
	for _, other := range []int64{shift - askedShift, origin} {
		if r.Epoch == 0 && other >= earliestEpoch {
			r.Epoch = other
		}
	}
	r.seed = uint64(r.Epoch)
	if failure != nil || r.Epoch != 0 {
		return failure
	}
	session, err := r.value(ctx, "META_DATA_CAPTURE", "value", "name = 'PROFILING_SESSION_UUID'")
	hash := fnv.New64a()
	hash.Write([]byte(session))
	r.seed = hash.Sum64() ^ uint64(origin)
	return err
}

// correctForLostStop lengthens the capture if nsys lost its record of the stop, as it does
// now and then. Its duration then ends at some earlier event, which may be before every
// range. It still has the run's length in milliseconds: rounded up, or as --duration asked.
func (r *Report) correctForLostStop(ctx context.Context) error {
	stop, err := r.value(ctx, "DIAGNOSTIC_EVENT", "text", "text = 'Profiling has stopped.'")
	if err != nil || stop != "" || r.capture.length == 0 {
		return err
	}
	millis, err := r.value(ctx, "META_DATA_CAPTURE", "value", "name = 'RUN_DURATION_MS'")
	run, _ := time.ParseDuration(millis + "ms") // 0 if it is absent or out of range
	if run > r.capture.length+time.Millisecond {
		r.capture.length = run
	}
	return err
}

// fitToCapture puts every event's times within the capture, and says which of them
// are not the event's own.
func (r *Report) fitToCapture() {
	r.storedStarts = map[int32]time.Duration{}
	r.restampOpenPushes()
	limit := r.capture.length
	if limit == 0 {
		limit = r.lastTime()
	}
	for i := range int32(len(r.Events)) {
		e := &r.Events[i]
		// Older versions of nsys end an open range with the capture, and newer ones on the system's clock.
		if e.Unclosed || e.End > limit || e.Kind == Range && e.End == r.capture.length && e.End > 0 {
			e.End, e.Unclosed = limit, true
		}
		switch {
		case e.Untimed || e.Start > limit || !r.capture.holds(e.End):
			r.moveStart(i, 0)
			e.End, e.Unclosed, e.Untimed = 0, false, true
		case !r.capture.holds(e.Start):
			r.moveStart(i, 0)
			e.traits |= beganEarlier
		}
	}
}

// moveStart corrects an event's start, and leaves its id as it was.
func (r *Report) moveStart(i int32, start time.Duration) {
	if _, moved := r.storedStarts[i]; !moved {
		r.storedStarts[i] = r.Events[i].Start
	}
	r.Events[i].Start = start
}

// lastTime returns the latest time of any event.
func (r *Report) lastTime() time.Duration {
	last := time.Duration(math.MinInt64)
	for i := range r.Events {
		if e := &r.Events[i]; !e.Untimed {
			last = max(last, e.Start, e.End)
		}
	}
	return last
}

// restampOpenPushes gives their true starts to the push/pop ranges that were open
// when the capture stopped. nsys stamps those with the system's clock, and ends them
// all at the last push or pop that it saw in any process.
func (r *Report) restampOpenPushes() {
	c := r.capture
	if c.length == 0 || c.origin <= 0 {
		return
	}
	openEnd, anyOpen := r.endOfOpenPushes()
	for i := range r.first[Range+1] {
		e := &r.Events[i]
		if !e.is(pushed) || !c.holds(e.Start-c.origin) || !c.holds(e.End-c.origin) {
			continue
		}
		// On a machine that had run for less time than the capture lasts, the two clocks
		// overlap, and such a range need not lie past the capture.
		pastCapture := e.Start > c.length || e.End > c.length && e.End != c.origin+c.length
		if pastCapture || anyOpen && e.End == openEnd {
			r.moveStart(i, e.Start-c.origin)
			e.Unclosed = true
		}
	}
}

// endOfOpenPushes returns the end that the open pushes share, if there are any. That is
// the latest end, which then repeats the time of the last push or pop to the nanosecond.
func (r *Report) endOfOpenPushes() (end time.Duration, found bool) {
	ranges := r.Events[:r.first[Range+1]]
	for _, e := range ranges {
		if e.is(pushed) {
			end = max(end, e.End)
		}
	}
	return end, slices.ContainsFunc(ranges, func(e Event) bool {
		return e.is(pushed) && (e.Start == end || e.End+r.capture.origin == end)
	})
}
