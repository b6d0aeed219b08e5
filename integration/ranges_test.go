//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// wantSleepers checks each range against the sleep inside it and the time around it.
func wantSleepers(t *testing.T, output string, length func(span string) (time.Duration, bool)) {
	t.Helper()
	right := 0
	for _, m := range regexp.MustCompile(`slept (\w+) (\d+) (\d+)`).FindAllStringSubmatch(output, -1) {
		nap, around := time.Duration(testtool.Must(strconv.Atoi(m[2]))), time.Duration(testtool.Must(strconv.Atoi(m[3])))
		// The tool's clock and Go's may run at slightly different rates.
		if got, pushed := length(m[1]); pushed && got >= nap && got <= around+around/100 {
			right++
		} else {
			t.Logf("span %s: pushed %v for %v, with a sleep of %v in %v", m[1], pushed, got, nap, around)
		}
	}
	if right != 1280 {
		t.Errorf("%d of 1280 ranges are right", right)
	}
}

func wantRecordedSleepers(t *testing.T, output string, log *testtool.Log) {
	t.Helper()
	log.WantBalanced(t)
	tasks := map[string]*testtool.Event{}
	for _, e := range log.Calls("push") {
		tasks[e.Fields["span_id"]] = e
	}
	wantSleepers(t, output, func(span string) (time.Duration, bool) {
		if e := tasks[span]; e != nil {
			return e.End - e.Start, len(log.Ranges()) == len(tasks)
		}
		return 0, false
	})
}

func TestSleepers(t *testing.T) {
	program := build(t, "integration/programs/scenario")
	for run := range 6 {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			opt := testtool.Env()
			if run == 5 {
				opt = testtool.ITT() // both tools at once
			}
			r := profile(t, opt, program, "sleepers")
			spans := r.spans(t)
			wantSleepers(t, r.Output, func(span string) (time.Duration, bool) {
				if e := spans[span]; e != nil {
					return e.end - e.start, e.kind == pushPop
				}
				return 0, false
			})
			if r.ITT != nil {
				wantRecordedSleepers(t, r.Output, r.ITT)
			}
		})
	}
}

func TestSleepersOnArm64(t *testing.T) {
	cc, qemu := systemTool(t, "aarch64-linux-gnu-gcc"), systemTool(t, "qemu-aarch64")
	program := build(t, "integration/programs/scenario", "GOARCH=arm64", "CGO_ENABLED=1", "CC="+cc)
	t.Setenv("CC", cc)
	root := filepath.Join(filepath.Dir(strings.TrimSpace(sh(t, ".", nil, cc, "-print-file-name=libc.so.6"))), "..")
	r := testtool.NewProcess(t, testtool.NVTX(), testtool.ITT(), testtool.Env("SOT_EVENT_LEVEL=1")).Run(t, qemu, "-L", root, program, "sleepers")
	wantRecordedSleepers(t, r.Output, r.NVTX)
	wantRecordedSleepers(t, r.Output, r.ITT)
}

func TestCrowd(t *testing.T) {
	const goroutines, budget = 20_000, 256
	// Nsight needs seconds to catch up with a crowd, and longer on a slow machine.
	r := profile(t, testtool.Env("SOT_SHUTDOWN_TIMEOUT=2m"), build(t, "integration/programs/scenario"), "crowd")
	r.WantOutput(t, "pinned 0")
	r.WantWarnings(t, "256 goroutines are pinned")
	for _, m := range regexp.MustCompile(`threads (\d+)`).FindAllStringSubmatch(r.Output, -1) {
		if t.Log(m[0]); testtool.Must(strconv.Atoi(m[1])) > budget+32 {
			t.Errorf("%s threads", m[1])
		}
	}
	spans, moment, last := r.spans(t), r.named("all inside")[0], r.named("flush")[0]
	right, pushed := 0, 0
	for _, e := range spans {
		parent := spans[e.ids["parent_span_id"]]
		if e.holds(moment) && e.end <= last.start && (e.name == "outer" || parent != nil && parent.holds(e) &&
			(parent.kind != pushPop || e.kind == pushPop && e.thread == parent.thread)) {
			right++
		}
		if e.kind == pushPop {
			pushed++
		}
	}
	if right != 3*goroutines || pushed < 3*budget || pushed > 3*(budget+1) {
		t.Errorf("%d of %d ranges are right, and %d are push/pop", right, 3*goroutines, pushed)
	}
}

func TestCLibraryNestsInsideAGuard(t *testing.T) {
	r := profile(t, testtool.ITT(), withLibrary(t, "integration/programs/mixed"))
	outer, inner := r.named("go work"), r.named("c work")
	nested := 0
	for _, g := range outer {
		for _, c := range inner {
			if g.kind == pushPop && g.thread == c.thread && g.holds(c) {
				nested++
			}
		}
	}
	if len(outer) != 80 || len(inner) != 80 || nested != 80 {
		t.Errorf("%d of %d C ranges are inside one of %d guarded ones", nested, len(inner), len(outer))
	}
	r.ITT.WantBalanced(t)
	if n := strings.Count(r.ITT.Outline(), "go work/c work"); n != 80 {
		t.Errorf("%d of 80 ITT tasks nest", n)
	}
}

func TestHostileNamesAndDigitIDs(t *testing.T) {
	r := profile(t, testtool.Env(), build(t, "integration/programs/scenario"), "hostile")
	outer := r.named("outer")[0]
	if inside := r.where(func(e *event) bool { return e.kind == pushPop && outer.holds(e) }); len(inside) != 7 || len(stats(t, "nvtx_sum", r.export)) != 7 {
		t.Errorf("%d of 7 ranges are right", len(inside))
	}
	const trace = "99999999999999999876543210987651"
	if found := command(t, nil, "find", r.path, trace); !strings.Contains(found, "outer  [9199999999999999]") || !strings.Contains(found, "  last  [") {
		t.Errorf("find printed\n%s", found)
	}

	plain := filepath.Join(t.TempDir(), "plain.sqlite")
	sh(t, ".", nil, tool(t, "nsys"), "export", "-t", "sqlite", "-o", plain, r.path)
	cut := filepath.Join(t.TempDir(), "cut.nsys-rep")
	sh(t, ".", nil, "sh", "-c", `head -c 5000 "$0" >"$1"`, r.path, cut)
	for path, want := range map[string]string{plain: "without --include-json", cut: "may be truncated"} {
		testtool.NewProcess(t, testtool.ExitCode(1), testtool.Env("PATH="+filepath.Dir(tool(t, "nsys")))).
			Run(t, build(t, "cmd/rangebridge"), "find", path).WantOutput(t, want)
	}
}

// BenchmarkUnderNsys passes on the lines of a program that does its own timing.
func BenchmarkUnderNsys(b *testing.B) {
	args := nsysArgs(b, b.TempDir(), withLibrary(b, "integration/programs/nsysbench"))
	for b.Loop() {
		out := testtool.NewProcess(b).Run(b, args[0], args[1:]...).Output
		fmt.Printf("\n%s\n", strings.Join(regexp.MustCompile(`BenchmarkCost.*`).FindAllString(out, -1), "\n"))
	}
}
