//go:build integration

package integration

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const (
	mark     = 34
	pushPop  = 59
	startEnd = 60
)

// event is a row of NVTX_EVENTS. The tests read these with none of the product's code.
type event struct {
	kind         int
	name, domain string
	start, end   time.Duration
	thread       int64
	ids          map[string]string
}

func (e *event) span() string { return e.ids["span_id"] }

func (e *event) holds(other *event) bool {
	return e.start <= other.start && max(other.start, other.end) <= e.end
}

type report struct {
	*testtool.Result
	path, export string
	events       []*event
}

// nsysArgs is the command line that writes report.nsys-rep into dir.
func nsysArgs(t testing.TB, dir string, args ...string) []string {
	return append([]string{tool(t, "nsys"), "profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", filepath.Join(dir, "report")}, args...)
}

// profile runs a program under nsys. args may begin with flags for nsys.
func profile(t testing.TB, opt testtool.Option, args ...string) *report {
	t.Helper()
	dir := t.TempDir()
	args = nsysArgs(t, dir, args...)
	result := testtool.NewProcess(t, testtool.Env("SOT_EVENT_LEVEL=1"), opt).Run(t, args[0], args[1:]...)
	r := readReport(t, dir)
	r.Result = result
	return r
}

func readReport(t testing.TB, dir string) *report {
	t.Helper()
	r := &report{path: filepath.Join(dir, "report.nsys-rep"), export: filepath.Join(dir, "export.sqlite")}
	sh(t, dir, nil, tool(t, "nsys"), "export", "-t", "sqlite", "--include-json=true", "--lazy=false", "-o", r.export, r.path)
	var e event
	var payload []byte
	query(t, r.export, `SELECT eventType, coalesce(text, (SELECT value FROM StringIds WHERE id = textId), ''),
		coalesce(d.name, ''), start, coalesce(end, 0), globalTid, jsonText FROM NVTX_EVENTS e
		LEFT JOIN (SELECT domainId AS id, text AS name FROM NVTX_EVENTS WHERE eventType = 75) d ON d.id = e.domainId
		WHERE eventType IN (34, 59, 60) ORDER BY start`, func() {
		e.ids = map[string]string{}
		var schemas map[string]map[string]json.RawMessage
		if payload != nil {
			if err := json.Unmarshal(payload, &schemas); err != nil {
				t.Fatal(err)
			}
		}
		for _, fields := range schemas {
			for key, value := range fields {
				e.ids[key] = string(bytes.Trim(value, `"`))
			}
		}
		row := e
		r.events = append(r.events, &row)
	}, &e.kind, &e.name, &e.domain, &e.start, &e.end, &e.thread, &payload)
	return r
}

func query(t testing.TB, path, text string, row func(), targets ...any) {
	t.Helper()
	db := testtool.Must(sql.Open("sqlite", "file:"+path+"?mode=ro&immutable=1"))
	defer db.Close()
	rows, err := db.QueryContext(t.Context(), text)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			t.Fatal(err)
		}
		row()
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
}

func (r *report) where(keep func(*event) bool) []*event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e *event) bool { return !keep(e) })
}

func (r *report) named(name string) []*event {
	return r.where(func(e *event) bool { return e.name == name })
}

// spans returns the ranges that have a span, by its id.
func (r *report) spans(t testing.TB) map[string]*event {
	t.Helper()
	spans := map[string]*event{}
	for _, e := range r.where(func(e *event) bool { return e.kind != mark && strings.Trim(e.span(), "0") != "" }) {
		if spans[e.span()] != nil {
			t.Errorf("span %s has two ranges", e.span())
		}
		spans[e.span()] = e
	}
	return spans
}

// stats returns the rows of one of NVIDIA's own reports, by column.
func stats(t testing.TB, name, export string) (rows []map[string]string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "stats")
	sh(t, ".", nil, tool(t, "nsys"), "stats", "-r", name, "-f", "csv", "-o", out, export)
	table := testtool.Must(csv.NewReader(bytes.NewReader(testtool.Must(os.ReadFile(fmt.Sprintf("%s_%s.csv", out, name))))).ReadAll())
	for _, cells := range table[1:] {
		row := map[string]string{}
		for i, cell := range cells {
			row[table[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}
