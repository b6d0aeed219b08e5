package input_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spanstest"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func sample(name string) string {
	return string(testtool.Must(os.ReadFile(filepath.Join(testtool.Root(), "profiler", "testdata", name))))
}

func open(ctx context.Context, t *testing.T, content string) (*profile.Profile, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testtool.Want(t, "error", os.WriteFile(path, []byte(content), 0o600), nil)
	return input.Profile(ctx, []string{path}, func(string, int, int) {})
}

func compress(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testtool.Must(w.Write([]byte(text)))
	_ = w.Close() // a Buffer cannot fail
	return out.String()
}

func TestATimelineOpensHoweverItWasSaved(t *testing.T) {
	text := sample("current.chrome_timeline.json")
	want := testtool.Must(open(t.Context(), t, text))
	for how, content := range map[string]string{
		"compressed": compress(text),
		"Notepad":    "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"PowerShell": testtool.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	} {
		testtool.Want(t, how, testtool.Must(open(t.Context(), t, content)), want)
	}
}

func TestAWrongFileIsNamedForWhatItIs(t *testing.T) {
	text := sample("v1.chrome_timeline.json")
	for content, want := range map[string]string{
		"":                           "the file is empty",
		sample("v1.summary.txt"):     "give the chrome_timeline.json beside it",
		sample("v1.memory_flow.svg"): "give OTLP JSON, Jaeger's JSON, a Chrome timeline",
		compress("\x0a\x04pprof"):    "give OTLP JSON, Jaeger's JSON, a Chrome timeline",
		text[:900]:                   "cut short, after 3 ranges",
		compress(text)[:300]:         "cut short",
		"SQLite format 3\x00":        "truncated",
		`[{"ph":"X","ts":NaN}]`:      "invalid character 'N'",
		`{"resource_spans":[]}`:      "where OTLP JSON has resourceSpans",
		strings.Replace(text, `"version":1`, `"version":2`, 1): "later version, 2",
	} {
		_, err := open(t.Context(), t, content)
		testtool.WantIn(t, fmt.Sprint(err), want, `file": `)
	}
}

func TestAnInterruptIsNotTakenForABadFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := open(ctx, t, sample("v1.chrome_timeline.json"))
	testtool.WantIn(t, fmt.Sprint(err), "canceled")
}

func TestOnlySerialNumbersAreGrouped(t *testing.T) {
	loop := func(steps int, namesOnly bool) *profile.Profile {
		p := &profile.Profile{NamesOnly: namesOnly}
		add := func(name string) {
			p.Ranges = append(p.Ranges, profile.Range{Kind: &profile.Kind{Name: name, Guard: "a guard"}})
		}
		for step := range steps {
			add(fmt.Sprint("step ", step))
			add(fmt.Sprintf("conv2d, seq = %d, op_id = %d", step, 7*step))
			for layer := range 5 {
				add(fmt.Sprint("layer ", layer))
			}
		}
		return p
	}
	guards := func(p *profile.Profile) (all []string) {
		for _, r := range p.Ranges {
			all = append(all, r.Guard)
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	want := []string{"conv2d", "layer 0", "layer 1", "layer 2", "layer 3", "layer 4", "step #"}
	released, current := loop(10, true), loop(6, false)
	input.GroupSerials(current)
	testtool.Want(t, "stored guards", guards(current), []string{"a guard"})
	input.GroupSerials(released, current)
	testtool.Want(t, "without guards", guards(released), want)
	testtool.Want(t, "its counterpart", guards(current), want)
}

func TestACompressedTimelineThatLacksItsLastBytesIsCutShort(t *testing.T) {
	text := sample("current.chrome_timeline.json")
	whole := compress(text)
	for missing := 1; missing <= 20; missing++ {
		_, err := open(t.Context(), t, whole[:len(whole)-missing])
		testtool.WantIn(t, fmt.Sprint(err), "the timeline is cut short")
	}
	_, err := open(t.Context(), t, compress(text+`"more`))
	testtool.WantIn(t, fmt.Sprint(err), "more follows its end")
}

func TestSpansOpenHoweverTheyWereSaved(t *testing.T) {
	request := []spanstest.Span{{Trace: 1, ID: 2, Parent: 1, Name: "ph", Start: 1, End: 2}, {Trace: 1, ID: 1, Name: "traceEvents", End: 3}}
	want := testtool.Must(open(t.Context(), t, spanstest.OTLP(request...)))
	testtool.Want(t, "the parent", want.Ranges[1].Parent, 0)
	for _, text := range []string{spanstest.OTLP(request...), spanstest.Jaeger(request...)} {
		for _, content := range []string{text, compress(text), "\uFEFF" + text, testtool.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))} {
			testtool.Want(t, "the profile", testtool.Must(open(t.Context(), t, content)), want)
		}
	}
	packed := compress(spanstest.OTLP(request...))
	cut := testtool.Must(open(t.Context(), t, packed[:len(packed)-4]))
	testtool.Want(t, "the ranges of a compressed file that is cut", cut.Ranges, want.Ranges)
	testtool.WantIn(t, strings.Join(cut.Notes, ""), "cut short")
}

func TestFilesPastTheLimitAreRefusedUnread(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the files would not be sparse")
	}
	sparse := func(size int64) string {
		path := filepath.Join(t.TempDir(), "file")
		testtool.Want(t, "error", errors.Join(os.WriteFile(path, []byte(`{"resourceSpans":[`), 0o600), os.Truncate(path, size)), nil)
		return path
	}
	progress := func(_ string, mebibytes, _ int) {
		if mebibytes > 2 {
			t.Fatal("the file is being read")
		}
	}
	_, err := input.Profile(t.Context(), []string{sparse(4<<30 + 1)}, progress)
	testtool.WantIn(t, fmt.Sprint(err), "over the limit of 4 GiB")
	_, err = input.Joined(t.Context(), []string{sparse(3 << 30), sparse(3 << 30)}, progress)
	testtool.WantIn(t, fmt.Sprint(err), "the 2 files together are over the limit of 4 GiB")
}
