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
)

// maxSharedNames caps the names of which renamed spans share one copy.
const maxSharedNames = 10_000

// rename is a mark that gives a span a new name.
type rename struct {
	span [8]byte
	name string
}

// domainKey holds the process, since each numbers its own domains.
type domainKey struct {
	process globalID
	id      int64
}

// markRole says what a mark is for.
type markRole uint8

const (
	// roleEvent is a span's event, or a native library's mark.
	roleEvent markRole = iota
	roleLink
	roleRename
	roleKept
	// roleOpen stands for a range that began before a window.
	roleOpen
	roleCut
	roleFlush
)

// parsedMark is a mark's name and payload, understood.
type parsedMark struct {
	role      markRole
	ids, link payload.IDs
}

func parseMark(name, json string) parsedMark {
	ids, link, isOurs := payload.Parse(json)
	if !isOurs {
		return parsedMark{}
	}
	return parsedMark{roleOf(name, ids, link), ids, link}
}

// roleOf returns the role of a mark of ours.
func roleOf(name string, ids, link payload.IDs) markRole {
	switch {
	case name == payload.MarkKept && link.Valid():
		return roleKept
	case name == payload.MarkCut && link.Valid():
		return roleCut
	case link.Valid():
		return roleLink
	case name == payload.MarkFlush && !ids.Valid():
		return roleFlush
	case strings.HasPrefix(name, payload.MarkRenamed):
		return roleRename
	case strings.HasPrefix(name, payload.MarkOpen):
		return roleOpen
	default:
		return roleEvent
	}
}

// loadDomainsAndMarks reads the domains' names, and the marks that say how spans
// are named and related.
func (l *loader) loadDomainsAndMarks(ctx context.Context) error {
	var stored, eventType, thread, domain int64
	var name, json string
	query := fmt.Sprintf("SELECT start, eventType, coalesce(globalTid, 0), coalesce(domainId, 0), %s, %s FROM %s WHERE eventType IN (%d, %d) ORDER BY rowid",
		l.nameSQL(), l.payloadSQL(emptySQL), nvtxTable, markType, domainType)
	l.domains, l.opened, l.stops = map[domainKey]string{}, map[spanInProcess]openSpan{}, map[globalID][]time.Duration{}
	shared := map[string]string{}
	return l.each(ctx, query, func() {
		process := globalID(thread).process()
		if eventType == domainType {
			l.domains[domainKey{process, domain}] = clean(name)
			return
		}
		m, at := parseMark(name, json), time.Duration(stored)-l.capture.shift
		if m.role == roleCut || m.role == roleFlush {
			l.stops[process] = append(l.stops[process], at)
		}
		span := spanInProcess{spanKey{m.ids.Trace, m.ids.Span}, process}
		switch {
		case m.role == roleRename && !m.ids.HasOwnSpan():
			l.noteSpanlessRename(name, m.ids.Span, globalID(thread), at)
		case !m.ids.Valid():
		case m.role == roleLink:
			l.Links = append(l.Links, Link{m.ids.Span, m.link.Span})
		case m.role == roleKept:
			l.keptSpans = append(l.keptSpans, span)
		case m.ids.Borrowed:
		case m.role == roleCut:
			l.cutSpans[span] = true
		case m.role == roleOpen:
			// A later one is another window's, or a user's mark that begins in the same way.
			if first, seen := l.opened[span]; !seen || at < first.at {
				l.opened[span] = openSpan{m.ids, strings.TrimPrefix(name, payload.MarkOpen), domainKey{process, domain}, at}
			}
		case m.role == roleRename:
			newName := strings.TrimPrefix(name, payload.MarkRenamed)
			if shared[newName] == "" && len(shared) < maxSharedNames {
				shared[newName] = newName
			}
			l.renames = append(l.renames, rename{m.ids.Span, cmp.Or(shared[newName], newName)})
		}
	}, &stored, &eventType, &thread, &domain, &name, &json)
}

// Mark is an instant: a span's event, a recorded error, or a native library's mark.
type Mark struct {
	Name string
	Time time.Duration
	// IDs are zero for a mark that belongs to no span.
	IDs payload.IDs
	// IsError says that it is what RecordError leaves.
	IsError bool
	// Holder is the innermost range that held its thread, or None.
	Holder int32
}

// Marks calls yield for each mark within the capture, other than those that only
// say how spans are named and related. The Mark is reused.
func (r *Report) Marks(ctx context.Context, yield func(*Mark)) error {
	if r.IsWindow() {
		r.windowMarks(yield)
		return nil
	}
	if r.columns[nvtxTable] == nil {
		return nil
	}
	var m Mark
	var holders *holderFinder
	var stored, thread int64
	var name, json string
	query := fmt.Sprintf("SELECT start, coalesce(globalTid, 0), %s, %s FROM %s WHERE eventType = %d ORDER BY start, rowid",
		r.nameSQL(), r.payloadSQL(emptySQL), nvtxTable, markType)
	return r.each(ctx, query, func() {
		parsed, at := parseMark(name, json), time.Duration(stored)-r.capture.shift
		if parsed.role != roleEvent || !r.capture.holds(at) {
			return
		}
		if holders == nil {
			holders = r.newHolderFinder()
		}
		m = Mark{
			Name: clean(name), Time: at, IDs: parsed.ids, IsError: parsed.ids.Valid() && name == payload.MarkError,
			Holder: holders.at(globalID(thread), at),
		}
		yield(&m)
	}, &stored, &thread, &name, &json)
}

// holderFinder says which range held a thread. It must be asked in order of time.
type holderFinder struct {
	*Report
	// ranges has those that held a thread, in order of thread and then of start.
	ranges []int32
	// resume has, for each of them, where the last search up from it ended.
	resume []int32
}

func (r *Report) newHolderFinder() *holderFinder {
	ranges := slices.DeleteFunc(r.indexes(Range, Range), func(i int32) bool { return r.Events[i].is(loose) || r.Events[i].Untimed })
	slices.SortFunc(ranges, r.byThreadAndStart)
	return &holderFinder{r, ranges, slices.Clone(ranges)}
}

// at returns the innermost range that held a thread at a time, or None.
func (h *holderFinder) at(thread globalID, t time.Duration) int32 {
	last := sort.Search(len(h.ranges), func(n int) bool {
		return cmp.Or(cmp.Compare(h.threadOf(h.ranges[n]), thread), cmp.Compare(h.Events[h.ranges[n]].Start, t)) > 0
	}) - 1
	if last < 0 || h.threadOf(h.ranges[last]) != thread {
		return None
	}
	holder := h.resume[last]
	for holder != None && h.Events[holder].End < t {
		holder = h.Events[holder].Parent
	}
	h.resume[last] = holder
	return holder
}
