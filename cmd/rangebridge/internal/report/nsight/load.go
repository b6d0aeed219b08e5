package nsight

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// MaxEvents caps a report, at about 7 GB of memory. Marks count towards it.
const MaxEvents = 100_000_000

var tables = [kinds]string{nvtxTable, callTable, kernelTable, memcpyTable, memsetTable, graphTable}

// from gives the rows of a kind, always in the same order.
func from(kind Kind) string {
	if kind == Range {
		return fmt.Sprintf(" FROM %s WHERE eventType IN (%d, %d) ORDER BY rowid", nvtxTable, pushPopType, startEndType)
	}
	return " FROM " + tables[kind] + " ORDER BY rowid"
}

// loader holds what is needed only while a report is read.
type loader struct {
	*Report
	threadIndex map[globalID]int32
	// sawPayload says that some range has our payload, with or without ids.
	sawPayload bool
	keptSpans  []spanInProcess
	cutSpans   map[spanInProcess]bool
	namesakes  map[namesakeKey]*namesakes
}

func (r *Report) load(ctx context.Context) error {
	l := loader{Report: r, threadIndex: map[globalID]int32{}, cutSpans: map[spanInProcess]bool{}, namesakes: map[namesakeKey]*namesakes{}}
	if err := l.reserve(ctx); err != nil {
		return err
	}
	if err := l.loadNVTX(ctx); err != nil {
		return err
	}
	for kind := Call; kind < kinds; kind++ {
		r.first[kind] = int32(len(r.Events))
		if err := l.loadActivity(ctx, kind); err != nil {
			return err
		}
	}
	r.first[kinds] = int32(len(r.Events))
	if len(r.Events) == 0 {
		return errNoEvents
	}
	r.progress("relating events", 0, 0)
	r.fitToCapture()
	r.nest()
	r.correlate()
	if err := r.CheckDepth(r.parentOf); err != nil {
		return err
	}
	r.findAnchors()
	if r.SpanIDsOnly {
		r.completeIDs()
	}
	r.markCut(l.cutSpans)
	r.markKept(l.keptSpans, r.parentsOfOpened())
	return l.renameSpanless(ctx)
}

// reserve sizes the slices for every row, as growing them would need twice the
// memory. The system gives no memory to the part that stays unused.
func (l *loader) reserve(ctx context.Context) error {
	var rows [kinds]int
	total := 0
	for kind, table := range tables {
		if l.columns[table] == nil {
			continue
		}
		if err := l.each(ctx, "SELECT count(*) FROM "+table, func() {}, &rows[kind]); err != nil {
			return err
		}
		total += rows[kind]
	}
	if total > MaxEvents {
		return fmt.Errorf("the report has over %d events; export a part of it, with nsys export --times", MaxEvents)
	}
	l.Events, l.ids = make([]Event, 0, total), make([]payload.IDs, 0, rows[Range])
	return nil
}

// loadNVTX reads the ranges, and then the domains and marks.
func (l *loader) loadNVTX(ctx context.Context) error {
	if l.columns[nvtxTable] == nil {
		return nil
	}
	if err := l.loadRanges(ctx); err != nil {
		return err
	}
	if err := l.loadDomainsAndMarks(ctx); err != nil {
		return err
	}
	if l.sawPayload || l.SpanIDsOnly {
		return nil
	}
	if err := l.checkPayloadsWereExported(ctx); err != nil {
		return err
	}
	found, err := l.hasBareSpanIDs(ctx)
	if err != nil || !found {
		return err
	}
	l.SpanIDsOnly, l.Events, l.ids, l.badTraceparents = true, l.Events[:0], l.ids[:0], 0
	return l.loadNVTX(ctx)
}

// nameSQL gives the name of an NVTX event.
func (r *Report) nameSQL() string { return r.stringOr(nvtxTable, "text", "textId", emptySQL) }

// payloadSQL gives the payload of an NVTX event as JSON, or otherwise if it has none.
func (r *Report) payloadSQL(otherwise string) string {
	if r.SpanIDsOnly {
		return r.bareSpanIDSQL(otherwise)
	}
	return r.stringOr(nvtxTable, "jsonText", "jsonTextId", otherwise)
}

// traceparentSQL gives a range's name if it begins as a traceparent does, or else "".
func (r *Report) traceparentSQL() string {
	const matches = " GLOB '" + payload.TraceparentPrefix + "*'"
	condition := "text" + matches
	if r.has("StringIds", "value") {
		condition += " OR textId IN (SELECT id FROM StringIds WHERE value" + matches + ")"
	}
	return "iif(" + condition + ", " + r.nameSQL() + ", '')"
}

func (l *loader) add(e Event, thread globalID) {
	index, ok := l.threadIndex[thread]
	if !ok {
		index = int32(len(l.threads))
		l.threads, l.threadIndex[thread] = append(l.threads, thread), index
	}
	e.Start, e.End = e.Start-l.capture.shift, e.End-l.capture.shift
	e.thread, e.Parent = index, None
	l.Events = append(l.Events, e)
	if len(l.Events)%(1<<14) == 0 {
		l.progress("reading", len(l.Events), cap(l.Events))
	}
}

func (l *loader) loadRanges(ctx context.Context) error {
	var start, end, thread, shape int64
	var text string
	query := fmt.Sprintf(`SELECT start, coalesce(end, start - 1), coalesce(globalTid, 0),
		CASE WHEN endGlobalTid <> globalTid THEN %d WHEN eventType = %d THEN %d ELSE 0 END, %s`,
		loose, pushPopType, pushed, l.payloadSQL(l.traceparentSQL()))
	return l.each(ctx, query+from(Range), func() {
		e := Event{Start: time.Duration(start), End: time.Duration(end), Unclosed: end < start, ref: None, traits: traits(shape)}
		ids, source := l.parseIDs(text)
		e.traits |= source
		// A goroutine that is not pinned lends its thread to others.
		if e.is(ours) && !e.is(pushed) {
			e.traits |= loose
		}
		if ids.Valid() {
			e.ref, l.ids = int32(len(l.ids)), append(l.ids, ids)
		}
		l.add(e, globalID(thread))
	}, &start, &end, &thread, &shape, &text)
}

// parseIDs reads a range's payload or its traceparent name, and says which it was.
func (l *loader) parseIDs(text string) (payload.IDs, traits) {
	if strings.HasPrefix(text, payload.TraceparentPrefix) {
		if ids, ok := payload.ParseTraceparent(text); ok {
			return ids, traceparent
		}
		l.badTraceparents++
	} else if ids, _, ok := payload.Parse(text); ok {
		l.sawPayload = true
		return ids, ours
	}
	return payload.IDs{}, 0
}

func (l *loader) loadActivity(ctx context.Context, kind Kind) error {
	if l.columns[tables[kind]] == nil {
		return nil
	}
	owner := "globalPid"
	if kind == Call {
		owner = "globalTid"
	}
	var start, end, thread, correlation int64
	return l.each(ctx, "SELECT start, end, coalesce("+owner+", 0), coalesce(correlationId, -1)"+from(kind), func() {
		// CUPTI leaves at 0 the times that it could not take, and an export may shift them.
		untimed := end < start || start == end && (start == 0 || start == int64(l.capture.shift))
		l.add(Event{Start: time.Duration(start), End: time.Duration(end), Kind: kind, Untimed: untimed, ref: int32(correlation)}, globalID(thread))
	}, &start, &end, &thread, &correlation)
}
