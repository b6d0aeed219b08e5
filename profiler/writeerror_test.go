package profiler_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// markedRanges makes more of a timeline than one buffer holds.
func markedRanges() {
	g := guard("marked")
	for range 2000 {
		ctx, span := g.Start(background)
		bridge.Mark(ctx, "mark")
		span.End()
	}
}

func TestWriteReturnsItsWritersError(t *testing.T) {
	w := testtool.Must(profiler.Start(profiler.WithLevel(1)))
	markedRanges()
	p := testtool.Must(w.Stop())
	for _, f := range formats {
		testtool.WantWriteErrors(t, 200_003, func(w io.Writer) error { return p.Write(w, f) })
	}
}

// failingResponse is a response whose client goes away. It fills the handler's window
// when the handler sets the deadline, which is just after the window opens.
type failingResponse struct {
	http.ResponseWriter
	body io.Writer
}

func (r failingResponse) Write(p []byte) (int, error) { return r.body.Write(p) }

func (r failingResponse) Unwrap() http.ResponseWriter {
	markedRanges()
	return r.ResponseWriter
}

func TestHandlerOutlivesAClientThatLeavesDuringTheAnswer(t *testing.T) {
	for _, f := range formats {
		for _, body := range []*testtool.FailingWriter{{}, {Room: 100}, {Room: 100, Silent: true}} {
			response := httptest.NewRecorder()
			request := httptest.NewRequest(http.MethodGet, "/?seconds=0.001&level=1&format="+string(f), nil)
			profiler.Handler().ServeHTTP(failingResponse{response, body}, request)
			if response.Code != http.StatusOK || body.Room != 0 || bridge.Status().Recording {
				t.Errorf("%s: the status is %d, with room for %d bytes left", f, response.Code, body.Room)
			}
		}
	}
}

func TestFailingOutputIsAWarning(t *testing.T) {
	for silent, want := range map[bool]error{false: testtool.ErrFull, true: io.ErrShortWrite} {
		t.Run(fmt.Sprint(silent), func(t *testing.T) {
			base := filepath.Join(t.TempDir(), "p")
			testtool.Run(t, func() {
				loop(t, "batch_range=[0,1];profile_path="+os.Getenv("BASE"), 2, &testtool.FailingWriter{Room: 10, Silent: silent})
			}, testtool.Env("BASE="+base)).WantWarnings(t, want.Error())
			readFiles(t, base).wantSlices(t, "0, ProfileStep#0")
		})
	}
}
