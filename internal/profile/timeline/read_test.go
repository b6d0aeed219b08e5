package timeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func sample(name string) string {
	return string(testtool.Must(os.ReadFile(filepath.Join(testtool.Root(), "profiler", "testdata", name))))
}

func read(t *testing.T, text string) *profile.Profile {
	t.Helper()
	p, err := timeline.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func parents(p *profile.Profile) (all []int32) {
	for _, r := range p.Ranges {
		all = append(all, r.Parent)
	}
	return all
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	testtool.Check(t, 200, func(r *rand.Rand) {
		want := drawProfile(r)
		for i := range want.Ranges {
			rng := &want.Ranges[i]
			rng.Guard, rng.Clipped = testtool.Pick(r, rng.Name, "a \"guard\"\n"), r.IntN(9) == 0
			rng.Domain = testtool.Pick(r, "test", "steps", "gc", "device")
			rng.IDs = testtool.Pick(r, payload.IDs{}, payload.IDs{Trace: [16]byte{1}, Span: [8]byte{2}, Parent: [8]byte{3}, Sampled: true, Borrowed: i%2 == 0})
			want.Marks = append(want.Marks, profile.Mark{Name: "mark", IDs: rng.IDs, At: rng.End, Range: testtool.Pick(r, int32(i), profile.None)})
		}
		want.Pauses = []profile.Pause{{Start: 5, End: 9, Cycle: 7}}
		var file strings.Builder
		testtool.Want(t, "error", timeline.Write(&file, want), nil)
		got := read(t, file.String())

		testtool.Want(t, "notes", got.Notes, []string{})
		testtool.Want(t, "parents", parents(got), parents(want))
		testtool.Want(t, "marks", got.Marks, want.Marks)
		testtool.Want(t, "pauses", got.Pauses, want.Pauses)
		testtool.Want(t, "steps", len(got.Steps), len(want.Steps))
		for i, g := range got.Ranges {
			w := want.Ranges[i]
			if g.Name != w.Name || g.Guard != w.Guard || g.IDs != w.IDs || g.Clipped != w.Clipped || (g.Start-w.Start).Abs() > 200 || (g.End-w.End).Abs() > 202 {
				t.Errorf("%+v was read as %+v", w, g)
			}
		}
		launches := func(p *profile.Profile) (all []int32) {
			for _, work := range p.Device {
				all = append(all, work.Launch)
			}
			slices.Sort(all)
			return all
		}
		testtool.Want(t, "launches", launches(got), launches(want))
	})
}

func summarize(t *testing.T, p *profile.Profile, o summary.Options) string {
	t.Helper()
	var out strings.Builder
	testtool.Want(t, "error", summary.Write(&out, p, o), nil)
	return out.String()
}

func TestATimelineGivesTheSummaryBesideIt(t *testing.T) {
	got := summarize(t, read(t, sample("current.chrome_timeline.json")), summary.Options{})
	testtool.Want(t, "summary", got, sample("current.summary.txt"))
}

func TestAReleasedTimelineGivesTheReleasedSummary(t *testing.T) {
	p := read(t, sample("v1.chrome_timeline.json"))
	// The sample's "op b" has a lane of its own, and no parent id.
	testtool.Want(t, "parents", parents(p), []int32{profile.None, 0, profile.None, profile.None, 3, 4})
	testtool.Want(t, "the mark's range", p.Marks[0].Range, 1)

	withID := strings.Replace(sample("v1.chrome_timeline.json"), `0003",`, `0003","parent_span_id":"0000000000000001",`, 1)
	got := summarize(t, read(t, withID), summary.Options{SortKey: "min", Tree: true, EachName: true})
	testtool.Want(t, "notes", p.Notes, []string{"A note."})
	testtool.Want(t, "steps, device work and its launch", []int{len(p.Steps), len(p.Device), int(p.Device[0].Launch)}, []int{2, 1, 5})
	testtool.WantIn(t, got, lines(sample("v1-names.summary.txt"))...)
}

// The first release's training demo wrote both files, with two workers side by side.
func TestAReleasedRunGivesItsOwnSummary(t *testing.T) {
	p := read(t, string(testtool.Must(os.ReadFile("testdata/v1-train.chrome_timeline.json"))))
	want := lines(string(testtool.Must(os.ReadFile("testdata/v1-train.summary.txt"))))
	testtool.WantIn(t, summarize(t, p, summary.Options{Tree: true, EachName: true}), want...)
}

// lines leaves out the empty ones.
func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func TestAnEditedTimelineIsNotTrustedForParents(t *testing.T) {
	lines := strings.Split(sample("current.chrome_timeline.json"), "\n")
	for what, c := range map[string]struct {
		lines []string
		want  []int32
	}{
		"a range removed": {slices.Delete(slices.Clone(lines), 3, 4), []int32{profile.None, 0, profile.None, 2, 3}},
		"ranges reordered": {
			slices.Concat(lines[:1], lines[4:7], lines[1:4], lines[7:]), []int32{profile.None, 0, profile.None, profile.None, 3, 4},
		},
	} {
		p := read(t, strings.Join(c.lines, "\n"))
		testtool.Want(t, what, parents(p), c.want)
		testtool.WantIn(t, strings.Join(p.Notes, "\n"), "added, removed or reordered")
	}
}

func TestEachRefusalSaysWhichItIs(t *testing.T) {
	whole := sample("current.chrome_timeline.json")
	edit := func(from, to string) string { return strings.Replace(whole, from, to, 1) }
	cases := map[string]error{
		"hello": timeline.ErrNotTimeline, `[{"a":"X"}]`: timeline.ErrNotTimeline, `{}`: timeline.ErrNotTimeline, `{"otherData":7}`: timeline.ErrNotTimeline,
		`{"traceEvents":[{"ph":"X"}}`:                           timeline.ErrDamaged,
		edit(`"version":1,"began":"`, `"version":2,"began":"?`): timeline.ErrLaterVersion,
		edit(`"version":1`, `"version":0`):                      timeline.ErrDamaged,
		edit(`"ts":1000.000`, `"ts":-1`):                        timeline.ErrDamaged,
		edit(`"ts":1000.000`, `"ts":"x"`):                       timeline.ErrDamaged,
		edit(`"ts":1000.000`, `"ts"?`):                          timeline.ErrDamaged,
		edit(`"span_id":"0`, `"span_id":"z`):                    timeline.ErrDamaged,
		edit(`traceEvents`, `events`):                           timeline.ErrDamaged,
		whole + whole:                                           timeline.ErrDamaged,
	}
	for end := len(strings.TrimSpace(whole)) - 1; end > 0; end -= 7 {
		cases[whole[:end]] = timeline.ErrCutShort
	}
	for text, want := range cases {
		if _, err := timeline.Read(strings.NewReader(text)); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v, for\n%s", err, want, text)
		}
	}
	for end := 0; end <= len(whole); end += 97 {
		_, err := timeline.Read(io.MultiReader(strings.NewReader(whole[:end]), iotest.ErrReader(os.ErrPermission)))
		testtool.Want(t, fmt.Sprint("a failed read at byte ", end), err, os.ErrPermission)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, ranges := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint("ranges=", ranges), func(b *testing.B) {
			var file bytes.Buffer
			if err := timeline.Write(&file, busyProfile(ranges)); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				testtool.Must(timeline.Read(bytes.NewReader(file.Bytes())))
			}
			b.ReportMetric(float64(b.N*ranges)/b.Elapsed().Seconds(), "ranges/s")
		})
	}
}
