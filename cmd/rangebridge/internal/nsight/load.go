package nsight

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// MaxEvents caps a report, at about 7 GB of memory.
const MaxEvents = 100_000_000

// maxSharedNames caps the names of which renamed spans share one copy.
const maxSharedNames = 10_000

var tables = [kinds]string{nvtxTable, callTable, kernelTable, memcpyTable, memsetTable}

// from gives the rows of a kind, always in the same order.
func from(kind Kind) string {
	if kind == Range {
		return fmt.Sprintf(" FROM %s WHERE eventType IN (%d, %d) ORDER BY rowid", nvtxTable, pushPopType, startEndType)
	}
	return " FROM " + tables[kind] + " ORDER BY rowid"
}

type loader struct {
	*Report
	threadIndex map[int64]int32
	payloads    int
}

func (r *Report) load(ctx context.Context) error {
	l := loader{Report: r, threadIndex: map[int64]int32{}}
	if err := l.reserve(ctx); err != nil {
		return err
	}
	for kind := range kinds {
		if r.first[kind] == r.first[kind+1] {
			continue
		}
		load := l.activity
		if kind == Range {
			load = l.ranges
		}
		if err := load(ctx, kind); err != nil {
			return err
		}
	}
	if err := l.marks(ctx); err != nil {
		return err
	}
	if err := r.checkPayloads(ctx, l.payloads); err != nil {
		return err
	}
	r.progress("relating events", 0, 0)
	r.closeOpenRanges()
	r.nest()
	r.correlate()
	return nil
}

// reserve sizes the slices exactly, as growing them would need twice the memory.
func (l *loader) reserve(ctx context.Context) error {
	total, withPayload := 0, 0
	for kind := range kinds {
		var n, payloads int
		if l.columns[tables[kind]] != nil {
			counted := "NULL"
			if kind == Range {
				counted = "nullif(" + l.payloadSQL() + ", '')"
			}
			if err := l.each(ctx, "SELECT count(*), count("+counted+")"+from(kind), func() {}, &n, &payloads); err != nil {
				return err
			}
		}
		if total, withPayload = total+n, withPayload+payloads; total > MaxEvents {
			return fmt.Errorf("the report has over %d events; export a part of it, with nsys export --times", MaxEvents)
		}
		l.first[kind+1] = int32(total)
	}
	if total == 0 {
		return errNoEvents
	}
	l.Events, l.ids = make([]Event, 0, total), make([]payload.IDs, 0, withPayload)
	return nil
}

func (r *Report) payloadSQL() string { return r.stringOr(nvtxTable, "jsonText", "jsonTextId") }

func (l *loader) add(e Event, globalID int64) {
	thread, ok := l.threadIndex[globalID]
	if !ok {
		thread = int32(len(l.threads))
		l.threads, l.threadIndex[globalID] = append(l.threads, globalID), thread
	}
	e.thread, e.Parent = thread, None
	l.Events = append(l.Events, e)
	if len(l.Events)%(1<<14) == 0 {
		l.progress("reading", len(l.Events), cap(l.Events))
	}
}

func (l *loader) ranges(ctx context.Context, kind Kind) error {
	const (
		pushed = iota
		started
		crossedThreads
	)
	var start, end, thread, how int64
	var json string
	query := fmt.Sprintf(`SELECT start, coalesce(end, start - 1), coalesce(globalTid, 0),
		CASE WHEN endGlobalTid <> globalTid THEN %d WHEN eventType = %d THEN %d ELSE %d END, %s`,
		crossedThreads, startEndType, started, pushed, l.payloadSQL())
	return l.each(ctx, query+from(kind), func() {
		e := Event{Start: time.Duration(start), End: time.Duration(end), Unclosed: end < start, ref: None}
		ids, _, ours := payload.Parse(json)
		// A goroutine that is not pinned lends its thread to others.
		e.loose = how == crossedThreads || ours && how == started
		if ours {
			l.payloads++
		}
		if ours && ids.Valid() {
			e.ref, l.ids = int32(len(l.ids)), append(l.ids, ids)
		}
		l.add(e, thread)
	}, &start, &end, &thread, &how, &json)
}

func (l *loader) activity(ctx context.Context, kind Kind) error {
	owner := "globalPid"
	if kind == Call {
		owner = "globalTid"
	}
	var start, end, id, correlation int64
	return l.each(ctx, "SELECT start, end, coalesce("+owner+", 0), coalesce(correlationId, -1)"+from(kind), func() {
		l.add(Event{Start: time.Duration(start), End: time.Duration(max(start, end)), Kind: kind, ref: int32(correlation)}, id)
	}, &start, &end, &id, &correlation)
}

func (l *loader) marks(ctx context.Context) error {
	if len(l.ids) == 0 {
		return nil
	}
	var name, json string
	shared := map[string]string{}
	query := fmt.Sprintf("SELECT %s, %s FROM %s WHERE eventType = %d ORDER BY rowid",
		l.stringOr(nvtxTable, "text", "textId"), l.payloadSQL(), nvtxTable, markType)
	return l.each(ctx, query, func() {
		ids, link, ours := payload.Parse(json)
		if !ours || !ids.Valid() {
			return
		}
		if link.Valid() {
			l.Links = append(l.Links, Link{ids.Span, link.Span})
		} else if name, ok := strings.CutPrefix(name, payload.MarkRenamed); ok && !ids.Borrowed {
			if shared[name] == "" && len(shared) < maxSharedNames {
				shared[name] = name
			}
			l.renames = append(l.renames, rename{ids.Span, cmp.Or(shared[name], name)})
		}
	}, &name, &json)
}
