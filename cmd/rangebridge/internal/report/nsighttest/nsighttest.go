// Package nsighttest makes up reports, in the shape of a real SQLite export. Only tests
// import it.
//
// [Write] takes SQL statements, which the other functions make. Their times are in
// microseconds.
package nsighttest

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver
)

// Epoch is the Unix time, in nanoseconds, at which every made-up capture began.
const Epoch = 1_700_000_000_000_000_000

// schema has the tables and columns of an export that are read.
const schema = `
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_SCHEMA_VERSION', '3.24.8');
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs INTEGER);
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1700000000000000000);
CREATE TABLE ANALYSIS_DETAILS (duration INTEGER, startTime INTEGER, stopTime INTEGER);
CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, globalTid INTEGER, text TEXT, jsonText TEXT,
	textId INTEGER, endGlobalTid INTEGER, domainId INTEGER, uint64Value INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, globalTid INTEGER, correlationId INTEGER, nameId INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, globalPid INTEGER, correlationId INTEGER,
	demangledName INTEGER, deviceId DEFAULT 1, streamId DEFAULT 7,
	gridX DEFAULT 4, gridY DEFAULT 2, gridZ DEFAULT 1, blockX DEFAULT 128, blockY DEFAULT 1, blockZ DEFAULT 1);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, globalPid INTEGER, correlationId INTEGER,
	bytes INTEGER, copyKind DEFAULT 1, deviceId DEFAULT 1, streamId DEFAULT 7);
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start INTEGER, end INTEGER, globalPid INTEGER, correlationId INTEGER,
	graphId INTEGER, deviceId DEFAULT 1, streamId DEFAULT 7);
CREATE TABLE ENUM_CUDA_MEMCPY_OPER (id INTEGER PRIMARY KEY, label TEXT);
INSERT INTO ENUM_CUDA_MEMCPY_OPER VALUES (1, 'Host-to-Device');
`

// Write makes an export with empty tables, runs statements on it, and returns its path.
func Write(tb testing.TB, statements ...string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "report.sqlite")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		tb.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range append([]string{schema}, statements...) {
		if _, err := db.ExecContext(tb.Context(), statement); err != nil {
			tb.Fatalf("%.500s: %v", statement, err)
		}
	}
	return path
}

// Capture says how long the capture was, and what the system's clock read as it began.
func Capture(length, origin int) string {
	return fmt.Sprintf("INSERT INTO ANALYSIS_DETAILS VALUES (%d000, %d000, %d000)", length, origin, origin+length)
}

// Repeat inserts count rows. values are SQL, in which i counts from 0, and whose times
// are in nanoseconds.
func Repeat(count int, tableAndColumns, values string) string {
	return fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %d) INSERT INTO %s SELECT %s FROM n",
		count, tableAndColumns, values)
}

// IDs is our payload, with small numbers for ids.
type IDs struct {
	Trace, Span, Parent int
	Unsampled, Borrowed bool
}

// Traceparent returns the name of a range that joins the span.
func (ids IDs) Traceparent() string {
	return fmt.Sprintf("traceparent=00-%032x-%016x-%02x", ids.Trace, ids.Span, bit(!ids.Unsampled))
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Thread makes the events of one thread. An NVTX event is native unless it is given ids.
type Thread struct{ PID, TID int }

// GlobalID returns Nsight's id for the thread.
func (t Thread) GlobalID() int { return t.PID<<24 | t.TID }

// Push makes a push/pop range.
func (t Thread) Push(name string, start, end int, ids ...IDs) string {
	return t.nvtx(59, name, start, fmt.Sprint(end*1000), ids)
}

// StartEnd makes a start/end range.
func (t Thread) StartEnd(name string, start, end int, ids ...IDs) string {
	return t.nvtx(60, name, start, fmt.Sprint(end*1000), ids)
}

// Mark makes a mark.
func (t Thread) Mark(name string, at int, ids ...IDs) string {
	return t.nvtx(34, name, at, "NULL", ids)
}

// Kept makes the flight recorder's mark, which links a span to itself.
func (t Thread) Kept(at int, ids IDs) string { return t.selfLinked("kept", at, ids) }

// Cut makes the mark of a range that a shutdown closed early.
func (t Thread) Cut(at int, ids IDs) string { return t.selfLinked("cut", at, ids) }

func (t Thread) selfLinked(name string, at int, ids IDs) string {
	link := fmt.Sprintf(`,"link_trace_id":"%032x","link_span_id":"%016x"}}`, ids.Trace, ids.Span)
	return strings.Replace(t.Mark(name, at, ids), "}}", link, 1)
}

func (t Thread) nvtx(eventType int, name string, start int, end string, ids []IDs) string {
	json := "NULL"
	for _, p := range ids {
		json = fmt.Sprintf(`'{"span":{"trace_id":"%032x","span_id":"%016x","parent_span_id":"%016x","sampled":%d,"own_span":%d,"rangebridge":1}}'`,
			p.Trace, p.Span, p.Parent, bit(!p.Unsampled), bit(!p.Borrowed))
	}
	return fmt.Sprintf("INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text, jsonText) VALUES (%d, %s, %d, %d, %s, %s)",
		start*1000, end, eventType, t.GlobalID(), quote(name), json)
}

// Kernel makes a call named "launch", one microsecond long, and the kernel that it launched.
func (t Thread) Kernel(name string, launch, start, end int) string {
	return t.launch(launch) + fmt.Sprintf(`; INSERT INTO StringIds (value) VALUES (%s);
		INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName) VALUES (%d, %d, %d, %d, last_insert_rowid())`,
		quote(name), start*1000, end*1000, t.PID<<24, launch)
}

// Graph is like Kernel, for one replay of a graph.
func (t Thread) Graph(id, launch, start, end int) string {
	return t.launch(launch) + fmt.Sprintf(`;
		INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid, correlationId, graphId) VALUES (%d, %d, %d, %d, %d)`,
		start*1000, end*1000, t.PID<<24, launch, id)
}

// launch uses its time as the correlation id.
func (t Thread) launch(at int) string {
	return fmt.Sprintf(`INSERT INTO StringIds (value) VALUES ('launch');
		INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (%d, %d, %d, %d, last_insert_rowid())`, at*1000, (at+1)*1000, t.GlobalID(), at)
}
