package profiler

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/google/pprof/profile"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var update = flag.Bool("update", false, "rewrite the golden files named current")

func fixedCapture() *profile.Profile {
	const ms = time.Millisecond
	rng := func(guard, name string, start, end int, parent int32, id byte) profile.Range {
		return profile.Range{
			Kind: &profile.Kind{Name: name, Domain: "rangebridge", Guard: guard}, Start: time.Duration(start) * ms, End: time.Duration(end) * ms,
			Parent: parent, IDs: payload.IDs{Trace: [16]byte{15: 1}, Span: [8]byte{7: id}, Sampled: true},
		}
	}
	c := &profile.Profile{
		Began: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Length: 20 * ms,
		Ranges: []profile.Range{
			rng("step", "step 0", 0, 10, profile.None, 1),
			rng("op", "op a", 1, 4, 0, 2),
			rng("op", "op b", 2, 6, 0, 3),
			rng("step", "step 1", 11, 20, profile.None, 4),
			rng("op", "op a", 12, 13, 3, 5),
			rng("launch", "launch", 12, 13, 4, 6),
		},
		Steps:   []profile.Step{{Number: 0, End: 11 * ms}, {Number: 1, Start: 11 * ms, End: 20 * ms}},
		Device:  []profile.DeviceWork{{Stream: "stream", Start: 13 * ms, End: 18 * ms, Launch: 5}},
		Samples: []profile.Sample{{Name: "bytes", At: ms, Value: 4096}},
		Blocks: []profile.Block{
			{Name: "short", Addr: 0x1000, Size: 4096, Start: ms, End: 3 * ms, Freed: true, Range: 1},
			{Name: "far away", Addr: 0x7f0000000000, Size: 8192, Start: 2 * ms, End: 20 * ms, Range: profile.None},
		},
		Notes: []string{"A note."},
	}
	c.Ranges[3].Clipped = true
	c.Marks = []profile.Mark{{Name: "link", IDs: c.Ranges[1].IDs, Link: c.Ranges[4].IDs, At: 3 * ms, Range: 1}}
	return c
}

// samples gives the end of each sample's name, and how it is written.
var samples = map[string]windowConfig{
	".summary.txt": {}, ".chrome_timeline.json": {}, ".memory_flow.svg": {},
	"-tree.summary.txt": {detail: OpDetail, sortKey: ByCalls}, "-names.summary.txt": {detail: AllOpDetail, sortKey: ByMin},
}

func writeSample(t *testing.T, c *profile.Profile, suffix string) string {
	t.Helper()
	var out strings.Builder
	_, format, _ := strings.Cut(suffix, ".")
	config := samples[suffix]
	testtool.Want(t, "error", (&Profile{c, config.table()}).Write(&out, Format(format)), nil)
	return out.String()
}

// The files named v1 are what the first release wrote, and are never written again.
func releasedSample(suffix string) string {
	return string(testtool.Must(os.ReadFile(filepath.Join("testdata", "v1"+suffix))))
}

func TestGoldenFiles(t *testing.T) {
	c := fixedCapture()
	c.Pauses = []profile.Pause{{Start: 7 * time.Millisecond, End: 7250 * time.Microsecond, Cycle: 3}}
	for suffix := range samples {
		got, path := writeSample(t, c, suffix), filepath.Join("testdata", "current"+suffix)
		if *update {
			testtool.Want(t, "error", os.WriteFile(path, []byte(got), 0o644), nil)
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); got\n%s", path, err, got)
		}
	}
}

// Users keep these files and parse them. A change that fails one of the next three
// tests needs a new version.
func TestSummaryHoldsAllThatVersion1Did(t *testing.T) {
	for _, suffix := range []string{".summary.txt", "-tree.summary.txt", "-names.summary.txt"} {
		oldHead, oldTable, _ := strings.Cut(releasedSample(suffix), "\n\n")
		head, table, _ := strings.Cut(writeSample(t, fixedCapture(), suffix), "\n\n")
		oldLines := strings.Split(oldHead, "\n")
		kept := slices.DeleteFunc(strings.Split(head, "\n"), func(line string) bool { return !slices.Contains(oldLines, line) })
		testtool.Want(t, "the lines above the table", kept, oldLines)

		oldRows, rows := strings.Split(oldTable, "\n"), strings.Split(table, "\n")
		testtool.Want(t, "rows", len(rows), len(oldRows))
		for i := range min(len(rows), len(oldRows)) {
			if !strings.HasPrefix(rows[i], oldRows[i]) {
				t.Errorf("%q does not begin with %q", rows[i], oldRows[i])
			}
		}
	}
}

func TestTimelineHoldsAllThatVersion1Did(t *testing.T) {
	const suffix = ".chrome_timeline.json"
	var old, current any
	testtool.Want(t, "error", json.Unmarshal([]byte(releasedSample(suffix)), &old), nil)
	testtool.Want(t, "error", json.Unmarshal([]byte(writeSample(t, fixedCapture(), suffix)), &current), nil)
	dropNewFields(current, old)
	testtool.Want(t, "the timeline", current, old)
}

// dropNewFields removes from decoded JSON each field that old does not have in that place.
func dropNewFields(current, old any) {
	switch current := current.(type) {
	case map[string]any:
		fields, _ := old.(map[string]any)
		for key, value := range current {
			if _, had := fields[key]; !had {
				delete(current, key)
			}
			dropNewFields(value, fields[key])
		}
	case []any:
		items, _ := old.([]any)
		for i := range min(len(current), len(items)) {
			dropNewFields(current[i], items[i])
		}
	}
}

func TestPictureHoldsAllThatVersion1Did(t *testing.T) {
	const suffix = ".memory_flow.svg"
	// All but the positions: the version, each class, and each text and tooltip.
	facts := regexp.MustCompile(`(data-\w+|class)="[^"]*"|>[^<]+</(text|title)>`).FindAllString(releasedSample(suffix), -1)
	if len(facts) < 20 {
		t.Fatalf("the sample has only %q", facts)
	}
	testtool.WantIn(t, writeSample(t, fixedCapture(), suffix), facts...)
}

func TestWindowsWriteThreeFilesAndPprofOnRequest(t *testing.T) {
	dir, p := t.TempDir(), &Profile{capture: fixedCapture()}
	testtool.Want(t, "error", p.dump(filepath.Join(dir, "run"), formats), nil)
	testtool.Want(t, "files", len(testtool.Must(os.ReadDir(dir))), 3)
	testtool.Want(t, "error", p.Dump(filepath.Join(dir, "run"), Pprof), nil)
	parsed := testtool.Must(pb.ParseData(testtool.Must(os.ReadFile(filepath.Join(dir, "run.pprof.pb.gz")))))
	testtool.Want(t, "stacks", len(parsed.Sample), 3)
}

func TestRows(t *testing.T) {
	const ms = time.Millisecond
	config := windowConfig{detail: OpDetail}
	rows := (&Profile{fixedCapture(), config.table()}).Rows()
	testtool.Want(t, "rows", len(rows), 3)
	testtool.Want(t, "the second row", rows[1], Row{
		Name: "op", Depth: 1, Calls: 3, Total: 8 * ms, Self: 7 * ms, Min: ms, Max: 4 * ms, Mean: 8 * ms / 3,
		P50: 3 * ms, P99: 4 * ms, GPU: 5 * ms, Ratio: 8.0 / 19, SlowestTrace: [16]byte{15: 1},
	})
}
