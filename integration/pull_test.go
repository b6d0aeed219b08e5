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

// The linker gives this Go another version, which is all that the library can see of a later one.
func TestPullIsFearedOnALaterGo(t *testing.T) {
	const later = "-ldflags=-X runtime.buildVersion=go1.99.0"
	wantVerdict(t, "true: this rangebridge cannot tell whether a program built with go1.99.0 links iter.Pull\n", build(t, verdictProgram, later))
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

func TestIterPull(t *testing.T) {
	for _, flag := range []string{"-v=false", "-ldflags=-s -w -linkmode=external -randlayout=1", "-buildmode=pie", "-race"} {
		t.Run(flag, func(t *testing.T) {
			program := build(t, "integration/programs/pull", flag)
			r := profile(t, testtool.Env(), program)
			r.WantOutput(t, "sum 55")
			r.WantWarnings(t, "links iter.Pull")
			produce, inside := r.named("produce"), 0
			for _, e := range r.named("consume") {
				if len(produce) == 1 && e.kind == startEnd && e.end > produce[0].start && e.end < produce[0].end {
					inside++
				}
			}
			if inside != 10 {
				t.Errorf("%d of 10 ranges were recorded", inside)
			}

			const named = "PROBLEM  iter.Pull   linked by github.com/rangebridge/rangebridge/integration/programs/pull/numbers (numbers.go:7); "
			testtool.WantIn(t, examine(t, program), named, "bridge.WithPin")
			testtool.WantIn(t, examine(t, program, "SOT_MAX_PINNED=256"), named, "aborts")
			// Without the safeguard it dies, so the test above can fail.
			testtool.NewProcess(t, testtool.NVTX(), testtool.Env("SOT_EVENT_LEVEL=1", "SOT_MAX_PINNED=8"), testtool.ExitCode(2)).
				Run(t, program).WantOutput(t, "thread locking must match")
		})
	}
}

func TestIterPullInAPlugin(t *testing.T) {
	host, plugin := build(t, "integration/programs/pluginhost"), build(t, "integration/programs/pluginhost/plugin", "-buildmode=plugin")
	r := profile(t, testtool.Env(), host, plugin)
	r.WantOutput(t, "sum 6")
	r.WantWarnings(t, "iter.Pull")
	testtool.Want(t, "ranges", len(r.named("consume")), 3)
	testtool.WantIn(t, examine(t, host), "PROBLEM  iter.Pull   a plugin may use it")
	testtool.NewProcess(t, testtool.NVTX(), testtool.Env("SOT_MAX_PINNED=8"), testtool.ExitCode(2)).
		Run(t, host, plugin).WantOutput(t, "thread locking must match")
}
