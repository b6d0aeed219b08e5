//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// These small programs print the verdict on themselves.
const (
	verdictProgram = "internal/native/coro/testdata/program"
	verdictHost    = "internal/native/coro/testdata/host"

	safe      = "false: \n"
	pulls     = "true: this program links iter.Pull\n"
	hasPlugin = "true: this program can load plugins, which may use iter.Pull\n"
)

func wantVerdict(t *testing.T, want, program string, args ...string) {
	t.Helper()
	testtool.Want(t, "the verdict", testtool.NewProcess(t).Run(t, program, args...).Output, want)
}

func TestPullIsFoundHoweverTheProgramIsLinked(t *testing.T) {
	flags := []string{"-v=false", "-ldflags=-s -w", "-ldflags=-linkmode=external -randlayout=9", "-buildmode=pie", "-race"}
	for seed := 1; seed <= 4; seed++ {
		flags = append(flags, fmt.Sprint("-ldflags=-randlayout=", seed))
	}
	for _, flag := range flags {
		t.Run(flag, func(t *testing.T) {
			wantVerdict(t, pulls, build(t, verdictProgram, flag, "-tags=pull"))
			wantVerdict(t, safe, build(t, verdictProgram, flag))
		})
	}
}

func TestPullIsFoundInALibraryForC(t *testing.T) {
	for _, mode := range []string{"c-shared", "c-archive"} {
		for tags, want := range map[string]string{"library": safe, "library,pull": pulls} {
			t.Run(mode+" "+tags, func(t *testing.T) {
				caller := filepath.Join(t.TempDir(), "caller")
				library := build(t, verdictProgram, "-buildmode="+mode, "-tags="+tags)
				testtool.CC(t, "-o", caller, "../internal/native/coro/testdata/caller.c", library, "-pthread")
				wantVerdict(t, want, caller)
			})
		}
	}
}

func TestPluginsMayPull(t *testing.T) {
	asking, silent := build(t, verdictHost, "-tags=ask"), build(t, verdictHost)
	pulling := build(t, verdictProgram, "-buildmode=plugin", "-tags=pull")
	wantVerdict(t, hasPlugin, asking, "ask", pulling)
	wantVerdict(t, hasPlugin, asking, pulling, "ask")
	wantVerdict(t, hasPlugin, silent, build(t, verdictProgram, "-buildmode=plugin", "-tags=library"))
}
