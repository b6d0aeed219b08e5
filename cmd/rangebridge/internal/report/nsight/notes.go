package nsight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"sort"
	"time"
)

// Notes says what in the report was left out or could not be placed, and why.
// Each note is one line for the user.
func (r *Report) Notes(ctx context.Context) ([]string, error) {
	if r.IsWindow() {
		return r.window.Notes, nil
	}
	var notes []string
	add := func(count int, one, many, rest string) {
		if count == 1 {
			notes = append(notes, "1 "+one+" "+rest)
		} else if count > 1 {
			notes = append(notes, fmt.Sprint(count, " ", many, " ", rest))
		}
	}
	if r.SpanIDsOnly {
		notes = append(notes, spanIDsOnlyCause+", so ranges are related only by their threads")
	}
	untimed := 0
	for i := range r.Events {
		if r.Events[i].Untimed {
			untimed++
		}
	}
	add(untimed, "event is", "events are", "left out, with no time inside the capture")
	add(len(r.added), "range", "ranges", "began before the capture, and nsys recorded no start or end: "+
		"a list ranks such a range by when it was last seen, so it may be slower than it ranks")
	for _, table := range slices.Sorted(maps.Keys(r.columns)) {
		if !isUnreadDeviceWork(table) {
			continue
		}
		var rows int
		if err := r.each(ctx, "SELECT count(*) FROM "+table, func() {}, &rows); err != nil {
			return nil, err
		}
		add(rows, "row of "+table+" is", "rows of "+table+" are", "left out: that kind of device work is not read, or counted as GPU time")
	}
	add(r.badTraceparents, "range is", "ranges are", "named traceparent= with no valid header after it; the form is traceparent=00-TRACE_ID-SPAN_ID-FLAGS")
	for cause, count := range r.countOrphans() {
		add(count, "native range", "native ranges", "found no parent, "+orphanAdvice[cause])
	}
	return notes, nil
}

var (
	// deviceWork matches the tables that may hold work on a GPU, those of later versions included.
	deviceWork = regexp.MustCompile(`^(CUPTI_ACTIVITY_KIND_\w+|\w+_WORKLOAD|CUDA_UM_GPU_PAGE_FAULT_EVENTS|MEMORY_TRANSFER_EVENTS)$`)
	// notDeviceWork matches those among them that hold work on the host, waits, or parts of kernels.
	notDeviceWork = regexp.MustCompile(`_KIND_(OVERHEAD|SYNCHRONIZATION|CUDA_EVENT|(OPENACC|GRAPH_HOST|BLOCK|WARP)_\w+)$`)
)

func isUnreadDeviceWork(table string) bool {
	return deviceWork.MatchString(table) && !notDeviceWork.MatchString(table) && !slices.Contains(tables[:], table)
}

// orphanCause is the likely reason why a native range is in no request.
type orphanCause int

const (
	unpinned orphanCause = iota
	helperThread
	workerProcess
	unguarded
	afterShutdown
	orphanCauses
)

var orphanAdvice = [orphanCauses]string{
	unpinned: "probably under a guard that was not pinned, or an ordinary span: only a pinned guard holds its thread " +
		"(see WithoutPin, SOT_MAX_PINNED and rangebridge doctor)",
	helperThread:  "on a thread that ran no Go range: a helper thread joins a request inside a range named traceparent=00-…",
	workerProcess: "in a process with no Go range: a worker joins a request inside a range named traceparent=00-…",
	unguarded:     "probably outside any guard, or under one that is above SOT_EVENT_LEVEL or began before the capture",
	afterShutdown: "probably in work that went on during or after Shutdown or Exit, when Go ranges no longer reach the tool: " +
		"let requests finish first",
}

// goActivity is what a process shows of this library.
type goActivity struct {
	hasPinned bool
	// unpinned has the times when an unpinned range was open, in order and merged.
	unpinned []interval
	// lastStart is when its last range began, and shutdown the first flush or cut mark
	// since then. A program that went on to begin ranges had not shut down.
	lastStart, shutdown time.Duration
}

type interval struct{ start, end time.Duration }

// countOrphans counts the top-level native ranges by cause. A report with no ids has
// no requests to join, and so no orphans.
func (r *Report) countOrphans() (counts [orphanCauses]int) {
	isOrphan := func(e Event) bool { return e.Parent == None && !e.Untimed && !e.is(ours|traceparent) }
	ranges := r.Events[:r.first[Range+1]]
	if !r.HasIDs() || !slices.ContainsFunc(ranges, isOrphan) {
		return counts
	}
	processes, goThreads := r.goActivities()
	for _, e := range ranges {
		if !isOrphan(e) {
			continue
		}
		switch p := processes[r.threads[e.thread].process()]; {
		case p == nil:
			counts[workerProcess]++
		case e.Start >= p.shutdown:
			counts[afterShutdown]++
		// With no pin anywhere, a goroutine may have moved to a thread on which it began no range.
		case p.unpinnedAt(e.Start) && (goThreads[e.thread] || !p.hasPinned):
			counts[unpinned]++
		case !goThreads[e.thread]:
			counts[helperThread]++
		default:
			counts[unguarded]++
		}
	}
	return counts
}

// goActivities describes each process that has ranges of ours, and says on which threads those began.
func (r *Report) goActivities() (processes map[globalID]*goActivity, goThreads []bool) {
	processes, goThreads = map[globalID]*goActivity{}, make([]bool, len(r.threads))
	for i := range r.first[Range+1] {
		e, process := &r.Events[i], r.threadOf(i).process()
		if !e.is(ours) {
			continue
		}
		if processes[process] == nil {
			processes[process] = &goActivity{shutdown: math.MaxInt64}
		}
		goThreads[e.thread] = true
		processes[process].lastStart = max(processes[process].lastStart, e.Start)
		if p := processes[process]; e.is(pushed) {
			p.hasPinned = true
		} else if r.IDs(i) != nil {
			p.unpinned = append(p.unpinned, interval{e.Start, e.End})
		}
	}
	for process, p := range processes {
		p.unpinned = merge(p.unpinned)
		for _, at := range r.stops[process] {
			if at >= p.lastStart {
				p.shutdown = min(p.shutdown, at)
			}
		}
	}
	return processes, goThreads
}

func (p *goActivity) unpinnedAt(t time.Duration) bool {
	n := sort.Search(len(p.unpinned), func(n int) bool { return p.unpinned[n].end >= t })
	return n < len(p.unpinned) && p.unpinned[n].start <= t
}

// merge sorts intervals, and joins those that overlap. It reuses the slice.
func merge(intervals []interval) []interval {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	merged := intervals[:0]
	for _, next := range intervals {
		if last := len(merged) - 1; last >= 0 && next.start <= merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
