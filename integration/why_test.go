//go:build integration

package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// whyCounts is how often each way of programs/why got each verdict.
type whyCounts map[string]map[string]int

var whyLine = regexp.MustCompile(`(?m)^(\S+) (right|silent|wrong): (\w*) .*`)

// tryWhy counts a wrong "starved" apart, as a loaded machine makes it true. front goes before the program.
func tryWhy(t testing.TB, scene, length string, trials int, front ...string) (whyCounts, string) {
	out := sh(t, ".", nil, append(front, build(t, "integration/programs/why"), scene, length, strconv.Itoa(trials))...)
	counts := whyCounts{}
	for _, m := range whyLine.FindAllStringSubmatch(out, -1) {
		if counts[m[1]] == nil {
			counts[m[1]] = map[string]int{}
		}
		if m[2] == "wrong" && m[3] == "starved" {
			m[2] = "starved"
		}
		counts[m[1]][m[2]]++
	}
	return counts, out
}

func wantWhy(t *testing.T, scene string, ways int, front ...string) string {
	const trials = 10
	counts, out := tryWhy(t, scene, "200ms", trials, front...)
	testtool.Want(t, "ways", len(counts), ways)
	for way, c := range counts {
		if c["right"] == 0 || c["wrong"] > trials/5 || c["right"]+c["starved"] <= trials/2 {
			t.Fatalf("%s: %v in\n%s", way, c, out)
		}
	}
	return out
}

func TestEachWaitGetsItsKindAndLine(t *testing.T) {
	out := wantWhy(t, "waits", 11)
	testtool.WantIn(t, out, `native at "main.inC cgo.go:`, `inferred ["slow_kernel"]`)
	if wrong := regexp.MustCompile(`wrong: \w+ at "[^"]`).FindString(out); wrong != "" {
		t.Errorf("a line was wrong:\n%s", out)
	}
}

func TestACallThatIsLeftOpenIsBlamedOnlyForItsOwnTime(t *testing.T) {
	wantWhy(t, "open-calls", 10)
}

var processScenes = []string{"busy", "starved-loop", "starved-naps", "starved-calls", "stopped", "gc"}

func TestWhatHoldsUpTheProcessIsNamed(t *testing.T) {
	for _, scene := range processScenes {
		t.Run(scene, func(t *testing.T) { wantWhy(t, scene, 1) })
	}
}

// underQuota returns the words that run a program with 30% of a processor, or nil if no cgroup can be made.
func underQuota(t testing.TB) []string {
	for top, limit := range map[string][2]string{"/sys/fs/cgroup/cpu": {"cpu.cfs_quota_us", "30000"}, "/sys/fs/cgroup": {"cpu.max", "30000 100000"}} {
		if _, err := os.Stat(filepath.Join(top, "cgroup.procs")); err != nil {
			continue
		}
		group, err := os.MkdirTemp(top, "rangebridge-test")
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = os.Remove(group) })
		if os.WriteFile(filepath.Join(group, limit[0]), []byte(limit[1]), 0o600) == nil {
			return []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(group, "cgroup.procs")}
		}
	}
	return nil
}

func TestAQuotaIsNamed(t *testing.T) {
	front := underQuota(t)
	if front == nil {
		t.Skip("this user cannot make a cgroup with a quota")
	}
	wantWhy(t, "throttled", 1, front...)
}

// Other targets of make run the same test with the oldest and newest Go, and the race detector.
func TestLooksOnArm64(t *testing.T) {
	qemu := systemTool(t, "qemu-aarch64")
	out := sh(t, testtool.Root(), []string{"GOARCH=arm64", "CGO_ENABLED=0"}, "go", "test", "-count=1", "-v", "-exec", qemu, "./internal/native/goroutine")
	testtool.WantIn(t, out, "--- PASS: TestLooksAtRestlessGoroutinesAreRightOrEmpty", "--- PASS: TestEachWaitIsKnownByItsStack")
}

// BenchmarkWhy prints how many of 100 stalls of each kind get the right answer.
func BenchmarkWhy(b *testing.B) {
	report := func(scene, length string, front ...string) {
		counts, _ := tryWhy(b, scene, length, 100, front...)
		for _, way := range slices.Sorted(maps.Keys(counts)) {
			c := counts[way]
			fmt.Printf("Why %-28s right %3d  silent %3d  wrong %3d\n", strings.Join([]string{scene, way, length}, "/"), c["right"], c["silent"], c["wrong"]+c["starved"])
		}
	}
	for b.Loop() {
		report("waits", "200ms")
		report("waits", "30ms")
		report("busy", "30ms")
		report("open-calls", "200ms")
		for _, scene := range processScenes {
			report(scene, "200ms")
		}
		if front := underQuota(b); front != nil {
			report("throttled", "200ms", front...)
		}
	}
}
