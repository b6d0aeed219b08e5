package nsight

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// oldestSchema is the oldest major version whose tables we know.
const oldestSchema = 3

// The tables of events. nsys leaves out those that would be empty.
const (
	nvtxTable   = "NVTX_EVENTS"
	callTable   = "CUPTI_ACTIVITY_KIND_RUNTIME"
	kernelTable = "CUPTI_ACTIVITY_KIND_KERNEL"
	memcpyTable = "CUPTI_ACTIVITY_KIND_MEMCPY"
	memsetTable = "CUPTI_ACTIVITY_KIND_MEMSET"
	graphTable  = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
)

// The values of NVTX_EVENTS.eventType.
const (
	markType     = 34
	pushPopType  = 59
	startEndType = 60
	domainType   = 75
)

var requiredColumns = map[string]string{
	nvtxTable:   "start end eventType text textId globalTid endGlobalTid domainId",
	callTable:   "start end globalTid correlationId nameId",
	kernelTable: "start end globalPid correlationId deviceId streamId demangledName gridX gridY gridZ blockX blockY blockZ",
	memcpyTable: "start end globalPid correlationId deviceId streamId bytes copyKind",
	memsetTable: "start end globalPid correlationId deviceId streamId bytes",
	graphTable:  "start end globalPid correlationId deviceId streamId graphId",
}

// each runs a query, and calls row after scanning each result into the targets.
func (r *Report) each(ctx context.Context, query string, row func(), targets ...any) error {
	// A context that can end makes the driver check it on a goroutine, row by row.
	rows, err := r.db.QueryContext(context.WithoutCancel(ctx), query)
	if err != nil {
		return damaged(err)
	}
	defer rows.Close()
	for n := 0; rows.Next(); n++ {
		if n%1024 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := rows.Scan(targets...); err != nil {
			return damaged(err)
		}
		row()
	}
	return damaged(rows.Err())
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the export is damaged (%w); %s", err, exportAgain)
}

func (r *Report) has(table, column string) bool { return r.columns[table][column] }

// value runs a query for one text, if its table has the column.
func (r *Report) value(ctx context.Context, table, column, where string) (string, error) {
	var text sql.NullString
	if !r.has(table, column) {
		return "", nil
	}
	err := r.each(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 1", column, table, where), func() {}, &text)
	return text.String, err
}

func (r *Report) readSchema(ctx context.Context) error {
	r.columns = map[string]map[string]bool{}
	var table, column string
	err := r.each(ctx, "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'", func() {
		if r.columns[table] == nil {
			r.columns[table] = map[string]bool{}
		}
		r.columns[table][column] = true
	}, &table, &column)
	if err != nil {
		return err
	}
	if !r.has("StringIds", "value") && r.columns[nvtxTable] == nil {
		return errors.New("a SQLite database, but not a Nsight Systems export; " + exportAgain)
	}
	return r.checkVersion(ctx)
}

// exportSetting returns one of the values that describe the export, or "".
func (r *Report) exportSetting(ctx context.Context, name string) (string, error) {
	table := "META_DATA_EXPORT"
	if r.columns[table] == nil {
		table = "EXPORT_META_DATA" // its name in older exports
	}
	return r.value(ctx, table, "value", "name = '"+name+"'")
}

func (r *Report) checkVersion(ctx context.Context) error {
	version, err := r.exportSetting(ctx, "EXPORT_SCHEMA_VERSION")
	if err != nil {
		return err
	}
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < oldestSchema {
		return fmt.Errorf("the export has the older schema %.20q, and %d.0 or later is needed; with a current nsys, %s",
			version, oldestSchema, exportAgain)
	}
	found := false
	for table, required := range requiredColumns {
		if r.columns[table] == nil {
			continue
		}
		found = true
		for column := range strings.FieldsSeq(required) {
			if !r.has(table, column) {
				return fmt.Errorf("the export has an older schema: %s lacks %s; with a current nsys, %s", table, column, exportAgain)
			}
		}
	}
	if !found {
		return errNoEvents
	}
	return nil
}

var errNoEvents = errors.New("the report has no NVTX ranges and no CUDA activity; " +
	"profile with nsys profile -t nvtx,cuda, and set SOT_EVENT_LEVEL=1 or more")

// checkPayloadsWereExported is for a report in which no range has our payload. It
// fails if they were recorded, and the export left them out.
func (r *Report) checkPayloadsWereExported(ctx context.Context) error {
	field, err := r.value(ctx, "NVTX_PAYLOAD_SCHEMA_ENTRIES", "name", "name = '"+payload.KeyVersion+"'")
	if err != nil || field == "" {
		return err
	}
	// The domain may have been used only outside the capture range.
	used, err := r.value(ctx, nvtxTable, "domainId", fmt.Sprintf(
		"eventType IN (%d, %d) AND domainId IN (SELECT domainId FROM NVTX_PAYLOAD_SCHEMA_ENTRIES WHERE name = '%s')",
		pushPopType, startEndType, payload.KeyVersion))
	if err != nil || used == "" {
		return err
	}
	return errors.New("the export was made without --include-json, so the trace ids are missing; " + exportAgain)
}

// stringOr gives SQL for a text that is in the row, or in StringIds, or else is otherwise.
func (r *Report) stringOr(table, text, id, otherwise string) string {
	var choices []string
	if r.has(table, text) {
		choices = append(choices, text)
	}
	if r.has(table, id) && r.has("StringIds", "value") {
		choices = append(choices, "(SELECT value FROM StringIds s WHERE s.id = "+id+")")
	}
	return "coalesce(" + strings.Join(append(choices, otherwise, "NULL"), ", ") + ")"
}

// emptySQL is the empty text.
const emptySQL = "''"
