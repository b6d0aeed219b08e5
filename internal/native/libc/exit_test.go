//go:build cgo && linux && (amd64 || arm64)

package libc_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// exitingLibrary builds testdata/exiting.c, and gives its path in each variable.
func exitingLibrary(name string, vars []string, flags ...string) testtool.Option {
	return func(t testing.TB, p *testtool.Process) {
		path := filepath.Join(t.TempDir(), "lib.so")
		testtool.CC(t, append(flags, "-shared", "-fPIC", "-pthread", `-DNAME="`+name+`"`, "-o", path, "testdata/exiting.c")...)
		for _, v := range vars {
			p.Env = append(p.Env, v+"="+path)
		}
	}
}

func TestExitFinishesOnlyTheTools(t *testing.T) {
	// The order is that of the C library's exit.
	const whole = "tool: second handler, tool: first handler, tool: destructor, tool: late destructor"
	nvtx := []string{"TOOL", "NVTX_INJECTION64_PATH"}
	for name, c := range map[string]struct {
		tool     testtool.Option
		want     string
		warnings []string
	}{
		"NVTX":                    {tool: exitingLibrary("tool", nvtx), want: whole},
		"ITT, stripped":           {tool: exitingLibrary("tool", []string{"TOOL", "INTEL_LIBITTNOTIFY64"}, "-s"), want: whole},
		"named twice":             {tool: exitingLibrary("tool", append(nvtx, "CUDA_INJECTION64_PATH")), want: whole},
		"fault on another thread": {tool: exitingLibrary("tool", nvtx, "-DFAULT_ELSEWHERE"), want: whole},
		"fault in the tool":       {tool: exitingLibrary("tool", nvtx, "-DFAULT_HERE"), warnings: []string{"a tool crashed"}},
	} {
		t.Run(name, func(t *testing.T) {
			res := testtool.Run(t, func() {
				for _, v := range []string{"BEFORE", "TOOL", "AFTER"} {
					testtool.Must(libc.Open(os.Getenv(v)))
				}
				os.Clearenv()
				libc.Exit(7, time.Minute)
			}, exitingLibrary("other", []string{"BEFORE"}), c.tool, exitingLibrary("other", []string{"AFTER"}), testtool.ExitCode(7))
			printed := regexp.MustCompile(`(?m)^(tool|other): .*`).FindAllString(res.Output, -1)
			testtool.Want(t, "printed", strings.Join(printed, ", "), c.want)
			res.WantWarnings(t, c.warnings...)
		})
	}
}

func TestExitLoadsNoTool(t *testing.T) {
	res := testtool.Run(t, func() { libc.Exit(7, time.Minute) }, exitingLibrary("tool", []string{"CUDA_INJECTION64_PATH"}), testtool.ExitCode(7))
	if strings.Contains(res.Output, "tool: ") {
		t.Errorf("the library ran:\n%s", res.Output)
	}
}
