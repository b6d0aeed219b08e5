package session

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/input"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRunsProfileCountsASpanUnderItsLastName(t *testing.T) {
	recording, thread := relate.NewRecording(0), &ring.Thread{}
	relater, now := relate.New(relate.Config{Recording: recording}), time.Duration(0)
	for i, route := range []string{"GET /item", "GET /upload", "GET /item"} {
		span := payload.IDs{Trace: [16]byte{1}, Span: [8]byte{byte(i + 1)}}
		for _, r := range []ring.Record{
			{Kind: ring.Push, Name: []byte("GET")},
			{Kind: ring.Mark, Name: []byte(payload.MarkRenamed + "unrouted")},
			{Kind: ring.Mark, Name: []byte(payload.MarkRenamed + route)},
			{Kind: ring.Pop},
		} {
			now += time.Millisecond
			r.Thread, r.Time, r.IsOwn, r.IDs = thread, now, true, span
			relater.Handle(&r)
		}
	}
	closing := report{flags: &Options{NameSpans: input.UseLastNames, Profile: filepath.Join(t.TempDir(), "p")}}
	closing.writeProfile(&Console{Stderr: io.Discard}, recording, now)
	text := string(testtool.Must(os.ReadFile(closing.flags.Profile + ".summary.txt")))
	testtool.WantIn(t, strings.Join(strings.Fields(text), " "), "GET /item 2 6.000", "GET /upload 1 3.000")
}
