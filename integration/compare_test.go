//go:build integration

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

type comparedRow struct {
	Name, Verdict string
	Calls         int
}

func rowsOf(t *testing.T, text string) []comparedRow {
	t.Helper()
	var answer struct{ Rows []comparedRow }
	if err := json.Unmarshal([]byte(text), &answer); err != nil || len(answer.Rows) == 0 {
		t.Fatalf("%v: %s", err, text)
	}
	return answer.Rows
}

func TestDiffAndPprofFindTheStageThatSleepsLonger(t *testing.T) {
	command, program, dir := build(t, "cmd/rangebridge"), build(t, "integration/programs/stages"), t.TempDir()
	// One client, and a change far beyond what a loaded machine does.
	sh(t, dir, nil, program, "-clients", "1", "-requests", "40", "old")
	sh(t, dir, nil, program, "-clients", "1", "-requests", "20", "-commit", "50ms", "new")

	rows := rowsOf(t, sh(t, dir, nil, command, "diff", "--json", "old.chrome_timeline.json", "new.chrome_timeline.json"))
	testtool.Want(t, "the first row", rows[0], comparedRow{Name: "commit", Verdict: "slower"})

	sh(t, dir, nil, command, "summary", "--pprof", "again.pb.gz", "new.chrome_timeline.json")
	for _, args := range []string{"new.pprof.pb.gz", "-diff_base old.pprof.pb.gz again.pb.gz"} {
		top := sh(t, dir, nil, append([]string{"go", "tool", "pprof", "-top"}, strings.Fields(args)...)...)
		if !regexp.MustCompile(`(?s)Type: wall.*cum%\n[^\n]* commit\n`).MatchString(top) {
			t.Errorf("pprof %s gives\n%s", args, top)
		}
	}
}

func TestAReportAndATimelineOfOneRunHaveTheSameRows(t *testing.T) {
	command, program, dir := build(t, "cmd/rangebridge"), build(t, "integration/programs/stages"), t.TempDir()
	args := nsysArgs(t, dir, program, "-requests", "10", "run")
	sh(t, dir, []string{"SOT_EVENT_LEVEL=1"}, args...)
	report := testtool.Must(filepath.Glob(filepath.Join(dir, "*.nsys-rep")))[0]
	path := []string{"PATH=" + filepath.Dir(args[0]) + string(os.PathListSeparator) + os.Getenv("PATH")}
	for _, file := range []string{report, "run.chrome_timeline.json"} {
		calls := map[string]int{}
		for _, row := range rowsOf(t, sh(t, dir, path, command, "summary", "--json", file)) {
			calls[row.Name] = row.Calls
		}
		testtool.Want(t, file, calls, map[string]int{"request": 40, "parse": 40, "fetch": 40, "compute": 40, "wait for lock": 40, "commit": 40})
	}
}
