package profiler

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

var update = flag.Bool("update", false, "rewrite the golden files")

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

// Users keep these files and parse them, so a change here needs a new version.
func TestGoldenFiles(t *testing.T) {
	for name, config := range map[string]windowConfig{
		"v1.summary.txt": {}, "v1.chrome_timeline.json": {}, "v1.memory_flow.svg": {},
		"v1-tree.summary.txt": {detail: OpDetail, sortKey: ByCalls}, "v1-names.summary.txt": {detail: AllOpDetail, sortKey: ByMin},
	} {
		var got bytes.Buffer
		_, format, _ := strings.Cut(name, ".")
		if err := (&Profile{fixedCapture(), config.table()}).Write(&got, Format(format)); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, got.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%s differs (%v); got\n%s", path, err, &got)
		}
	}
}
