//go:build integration

package integration

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func liveProgram(t *testing.T) string {
	return build(t, "integration/programs/live", "-ldflags=-linkmode=external -extldflags '"+compile(t, "live", "-c", "-O2", "-fPIC")+" -ldl'")
}

// foundRange is a range in the output of find --json.
type foundRange struct {
	Name            string
	SpanID          string        `json:"span_id"`
	Start           time.Duration `json:"start_ns"`
	Duration        time.Duration `json:"duration_ns"`
	PID             int
	Unclosed, Error bool
	Marks           []struct{ Name string }
	Children        []foundRange
}

func findJSON(t *testing.T, args ...string) (ranges []foundRange, notes string) {
	t.Helper()
	var answer struct {
		Ranges []foundRange
		Notes  []string
	}
	if err := json.Unmarshal([]byte(command(t, nil, append([]string{"find", "--json"}, args...)...)), &answer); err != nil || len(answer.Ranges) == 0 {
		t.Fatalf("find gave no ranges: %v", err)
	}
	return answer.Ranges, strings.Join(answer.Notes, "\n")
}

func importByName(t *testing.T, args ...string) map[string][]*otlptest.Span {
	t.Helper()
	byName := map[string][]*otlptest.Span{}
	for _, s := range otlptest.ReadJSON(t, strings.NewReader(command(t, nil, append([]string{"import", "-o", "-"}, args...)...))) {
		byName[s.Name] = append(byName[s.Name], s)
	}
	return byName
}

func TestRequestsInFlightWhenTheCaptureStops(t *testing.T) {
	program := liveProgram(t)
	for name, c := range map[string]struct {
		exitCode int
		args     []string
	}{
		"window":   {0, []string{"-c", "nvtx", "-p", "window@rangebridge", "--capture-range-end=stop", program, "window"}},
		"duration": {143, []string{"--duration", "4", program, "forever"}},
		"SIGTERM":  {143, []string{program, "terminated"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := profile(t, testtool.ExitCode(c.exitCode), c.args...)
			var length time.Duration
			var epoch int64
			// Now and then nsys loses the stop, and only the rounded length is right.
			query(t, r.export, `SELECT iif(value * 1000000 - duration > 1000000, value * 1000000, duration), utcEpochNs
				FROM ANALYSIS_DETAILS, TARGET_INFO_SESSION_START_TIME, META_DATA_CAPTURE WHERE name = 'RUN_DURATION_MS'`, func() {}, &length, &epoch)

			list, _ := findJSON(t, r.export)
			ranges, _ := findJSON(t, r.export, list[0].SpanID)
			earliest, latest := r.named("before")[0].start, r.named("after")[0].start
			for _, want := range []string{"request", "guard", "native"} {
				got := ranges[0]
				if got.Name != want || !got.Unclosed || got.Start < earliest || got.Start > latest || got.Start+got.Duration != length {
					t.Fatalf("want %s from between %v and %v until %v, got %+v", want, earliest, latest, length, got)
				}
				earliest, ranges = got.Start, got.Children
			}
			spans := importByName(t, r.export)
			native, done := spans["native"][0], spans["done"][0]
			if native.Start != epoch+int64(earliest) || native.End != epoch+int64(length) || native.Attribute("nsight.unclosed") != "true" ||
				done.ParentSpanID != native.SpanID || done.Attribute("nsight.unclosed") != "" {
				t.Errorf("imported %+v and %+v", native, done)
			}
			if name == "window" {
				wantShiftsToChangeNothing(t, r)
			}
			wantALostStopToLoseNoRange(t, r)
		})
	}
}

// wantALostStopToLoseNoRange does to a copy of the export what nsys does to a rare report.
func wantALostStopToLoseNoRange(t *testing.T, r *report) {
	damaged := filepath.Join(t.TempDir(), "damaged.sqlite")
	sh(t, ".", nil, "cp", r.export, damaged)
	db := testtool.Must(sql.Open("sqlite", damaged))
	defer db.Close()
	testtool.Must(db.ExecContext(t.Context(), `DELETE FROM DIAGNOSTIC_EVENT WHERE text = 'Profiling has stopped.';
		UPDATE ANALYSIS_DETAILS SET duration = 1, stopTime = startTime + 1`))

	var end int64
	query(t, r.export, `SELECT utcEpochNs + value * 1000000 FROM TARGET_INFO_SESSION_START_TIME, META_DATA_CAPTURE
		WHERE name = 'RUN_DURATION_MS'`, func() {}, &end)
	got, want := importByName(t, damaged), importByName(t, r.export)
	want["native"][0].End = end
	for _, name := range []string{"native", "done"} {
		if len(got[name]) == 0 {
			t.Fatalf("with the stop lost, %s is missing", name)
		}
		if g, w := got[name][0], want[name][0]; g.SpanID != w.SpanID || g.Start != w.Start || g.End != w.End {
			t.Errorf("with the stop lost, got %+v, want %+v", g, w)
		}
	}
}

func wantShiftsToChangeNothing(t *testing.T, r *report) {
	for _, flag := range []string{"--ts-normalize=true", "--ts-shift=-900000000"} {
		shifted := filepath.Join(t.TempDir(), "shifted.sqlite")
		sh(t, ".", nil, tool(t, "nsys"), "export", "-t", "sqlite", "--include-json=true", flag, "-o", shifted, r.path)
		testtool.Want(t, flag, command(t, nil, "import", "-o", "-", shifted), command(t, nil, "import", "-o", "-", r.export))
		testtool.Want(t, flag, command(t, nil, "find", shifted), command(t, nil, "find", r.export))
	}
}

func TestANativeRangeThatOutlastsItsGuard(t *testing.T) {
	r := profile(t, testtool.Env(), liveProgram(t), "async")
	guard, spans := r.named("guard")[0], importByName(t, r.export)
	for _, name := range []string{"async", "one", "two"} {
		if s := spans[name][0]; s.TraceID != guard.ids["trace_id"] || s.ParentSpanID != guard.span() {
			t.Errorf("%+v is not under %+v", s, guard)
		}
	}
	ranges, _ := findJSON(t, r.export, "["+guard.span()+"]")
	if got := ranges[0]; len(got.Children) != 3 || !got.Error || len(got.Marks) != 2 || got.Marks[0].Name != "halfway" {
		t.Errorf("find gives %+v", got)
	}

	t.Run("with no time of day", func(t *testing.T) {
		export := filepath.Join(t.TempDir(), "partial.sqlite")
		sh(t, ".", nil, tool(t, "nsys"), "export", "-t", "sqlite", "--include-json=true", "--tables=NVTX_.*,StringIds,ANALYSIS_DETAILS,META_DATA.*", "-o", export, r.path)
		ranges, _ := findJSON(t, export, guard.span())
		one := importByName(t, export, "--start-time", "1970-01-02T00:00:00Z")["one"][0]
		if one.Start != int64(24*time.Hour+r.named("one")[0].start) || one.SpanID != ranges[0].Children[1].SpanID || one.SpanID == spans["one"][0].SpanID {
			t.Errorf("imported %+v, and found %+v", one, ranges)
		}
	})
}

func TestWorkersJoinARequest(t *testing.T) {
	r := profile(t, testtool.Env(), liveProgram(t), "workers")
	joined := regexp.MustCompile(`joined (\w+) (\w+)`).FindStringSubmatch(r.Output)
	spans := importByName(t, r.export)
	for _, name := range []string{"help", "forward"} {
		under, orphans := 0, 0
		for _, s := range spans[name] {
			if s.TraceID == joined[1] && s.ParentSpanID == joined[2] {
				under++
			} else if s.ParentSpanID == "" {
				orphans++
			}
		}
		testtool.Want(t, name+": joined, and orphaned", []int{under, orphans}, []int{1, 1})
	}
	testtool.Want(t, "names imported", len(spans), 2)

	ranges, notes := findJSON(t, r.export, joined[1])
	if c := ranges[0].Children; len(c) != 2 || c[0].Name != "help" || c[1].Name != "forward" || c[0].PID != ranges[0].PID || c[1].PID == c[0].PID {
		t.Errorf("find gives %+v", ranges)
	}
	testtool.WantIn(t, notes, "1 native range found no parent, on a thread", "1 native range found no parent, in a process")
}

func TestAReportRecordedByAnOldNsys(t *testing.T) {
	dir, old := t.TempDir(), tool(t, "nsys-old")
	path := filepath.Join(dir, "report.nsys-rep")
	sh(t, dir, []string{"SOT_EVENT_LEVEL=1"}, append([]string{old}, nsysArgs(t, dir, liveProgram(t), "async")[1:]...)...)
	for _, exporter := range []string{old, tool(t, "nsys")} {
		onPath := testtool.Env("PATH=" + filepath.Dir(exporter) + string(os.PathListSeparator) + os.Getenv("PATH"))
		rangebridge := build(t, "cmd/rangebridge")
		testtool.NewProcess(t, onPath, testtool.ExitCode(1)).Run(t, rangebridge, "import", "-o", "-", path).WantOutput(t, "older than 2024.6.2")

		list := testtool.NewProcess(t, onPath).Run(t, rangebridge, "find", path).Output
		id := regexp.MustCompile(`guard  (\[[0-9a-f]{16}\])  \(error\)`).FindStringSubmatch(list)
		if id == nil {
			t.Fatalf("the list has no guard with a span id:\n%s", list)
		}
		testtool.WantIn(t, testtool.NewProcess(t, onPath).Run(t, rangebridge, "find", path, id[1]).Output, "one\n", "◆ halfway\n", "older than 2024.6.2")
	}
}

func TestSummarySaysThatNVTXWasNotTraced(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, nil, tool(t, "nsys"), "profile", "-t", "osrt", "-s", "none", "--cpuctxsw=none", "-o", "report", "true")
	sh(t, dir, nil, tool(t, "nsys"), "export", "-t", "sqlite", "-o", "export.sqlite", "report.nsys-rep")
	export := filepath.Join(dir, "export.sqlite")
	addLateKernel(t, export, &event{start: 1, end: 1})
	testtool.WantIn(t, command(t, nil, "summary", export), "no ranges: nsys did not trace NVTX", "CUDA calls: 1")
}
