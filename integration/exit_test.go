//go:build integration

package integration

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestExitWhileGoroutinesAreInsideCxx(t *testing.T) {
	library := filepath.Join(t.TempDir(), "libstatics.so")
	sh(t, ".", nil, systemTool(t, "c++"), "-O1", "-shared", "-fPIC", "-o", library, "testdata/statics.cc")
	program := build(t, "integration/programs/cxxexit")
	for _, loaded := range []string{"before", "after"} {
		t.Run("loaded "+loaded+" the tools", func(t *testing.T) {
			began := time.Now()
			r := profile(t, func(t testing.TB, p *testtool.Process) {
				testtool.ITT()(t, p)
				testtool.ExitCode(7)(t, p)
				testtool.Env("SOT_SHUTDOWN_TIMEOUT=1m")(t, p)
			}, program, library, loaded)
			if strings.Contains(r.Output, "a static was destroyed") {
				t.Error("the library's destructors ran")
			}
			r.WantWarnings(t)

			last := r.named("last")
			if len(last) != 1 || last[0].start > time.Since(began) {
				t.Fatalf("the last mark is %+v", last)
			}
			right := r.where(func(e *event) bool { return e.name == "work" && e.start < e.end && e.end <= last[0].start })
			testtool.Want(t, "ranges in Nsight", len(right), 1000)
			r.ITT.WantBalanced(t)
			testtool.Want(t, "ITT tasks", len(r.ITT.Named("work")), 1000)
		})
	}
}
