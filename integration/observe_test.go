//go:build integration

package integration

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// startObserved runs examples/observe, and returns a function that gets a path from it.
func startObserved(t *testing.T) (get func(path string) string) {
	cmd := exec.CommandContext(t.Context(), build(t, "examples/observe"), "-listen", "127.0.0.1:0")
	cmd.Env = testtool.NewProcess(t, testtool.Env("SOT_EVENT_LEVEL=2", "SOT_SPAN_LEVEL=1")).Env
	log := testtool.Must(cmd.StderrPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	line := testtool.Must(bufio.NewReader(log).ReadString('\n'))
	_, url, listening := strings.Cut(strings.TrimSpace(line), "listening on ")
	if !listening {
		t.Fatal(line)
	}
	return func(path string) string {
		request := testtool.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+path, nil))
		request.Header.Set("Accept", "application/openmetrics-text")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return string(testtool.Must(io.ReadAll(response.Body)))
	}
}

// saved returns the path of a new file with that text.
func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestObserveMetricsInPrometheus(t *testing.T) {
	get := startObserved(t)
	var page string
	count := func(name string, failed bool) int {
		m := regexp.MustCompile(`rangebridge_range_duration_seconds_count\{failed="` + strconv.FormatBool(failed) + `".*range="` + name + `"\} (\d+)`).FindStringSubmatch(page)
		if m == nil {
			return 0
		}
		return testtool.Must(strconv.Atoi(m[1]))
	}
	exemplar := regexp.MustCompile(`range="sign",le="[^"]+"\} \d+ # \{.*trace_id="[0-9a-f]{32}"`)
	testtool.Await(t, "100 requests, a failure and a region's exemplar", func() bool {
		page = get("/metrics")
		return count("sign", false) >= 100 && count("request", true) > 0 && exemplar.MatchString(page)
	})
	// One request in ten is sampled, and one may be under way.
	requests := count("request", false) + count("request", true)
	for _, name := range []string{"rank", "sign"} {
		if n := count(name, false); n != requests && n != requests+1 {
			t.Errorf("%d of %s in %d requests", n, name, requests)
		}
	}
	testtool.WantIn(t, page, `range="sign",le="1e-06"} 0`, `range="sign",le="2.5e-05"}`, `range="sign",le="60.0"}`)
}

func TestObserveLabelsInPprof(t *testing.T) {
	get := startObserved(t)
	var profile string
	testtool.Await(t, "samples with every label", func() bool {
		profile = saved(t, get("/debug/pprof/profile?seconds=2"))
		tags := sh(t, ".", nil, "go", "tool", "pprof", "-tags", profile)
		return regexp.MustCompile(`(?s): rank\n.*span_id:.*: [0-9a-f]{16}\n.*span_name:.*: request\n.*tenant:.*: demo\n.*trace_id:`).MatchString(tags) &&
			strings.Contains(tags, ": sign\n")
	})
	for name, functions := range map[string][2]string{"rank": {"main.rankScores", "sha256"}, "sign": {"sha256", "main.rankScores"}} {
		top := sh(t, ".", nil, "go", "tool", "pprof", "-top", "-nodefraction=0", "-tagfocus", "range=^"+name+"$", profile)
		if !strings.Contains(top, functions[0]) || strings.Contains(top, functions[1]) {
			t.Errorf("%s should have %s and no %s:\n%s", name, functions[0], functions[1], top)
		}
	}
}

func TestObserveTraceAndPausesOfALiveServer(t *testing.T) {
	get := startObserved(t)
	testtool.Await(t, "a trace with a whole request", func() bool {
		return strings.Contains(annotations(t, saved(t, get("/debug/pprof/trace?seconds=0.5"))),
			"(request <request:request <rank:request rank> <sign:request sign> request> request)")
	})
	testtool.Await(t, "a summary with pauses", func() bool {
		return regexp.MustCompile(`(?m)^GC pauses: [1-9]`).MatchString(get("/debug/profile?seconds=0.5&format=summary.txt"))
	})
}
