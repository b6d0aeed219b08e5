//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The program and run write to one file, so a span that both send is there twice.
func TestRunSendsTheGoSpansThatACrashLeftOpen(t *testing.T) {
	program := withLibrary(t, "integration/programs/crash")
	const crashed = "crashed /request kept=crash unfinished, crashed /request/layer unfinished, crashed /request/layer/kernel"
	for name, c := range map[string]struct {
		env, args []string
		want      string
	}{
		"sampled":               {nil, nil, crashed + ", hung /layer kept=crash unfinished, misended /layer"},
		"with a full ring":      {nil, []string{"full"}, crashed + ", hung /layer kept=crash unfinished, misended /layer"},
		"recorded":              {keepOnly("manual"), nil, crashed + " unfinished, hung /layer kept=crash unfinished"},
		"with no scrubber left": {keepOnly("manual"), []string{"late"}, "hung /layer kept=manual unfinished"},
		"not recorded":          {keepOnly(""), nil, ""},
		"after a shutdown":      {keepOnly("manual"), []string{"shutdown"}, "hung /layer kept=manual unfinished"},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "spans.jsonl")
			env := append([]string{"SOT_EVENT_LEVEL=1", "SOT_WHY=off", "SOT_SHUTDOWN_TIMEOUT=60s", "SOT_OUTPUT=" + file}, c.env...)
			process := testtool.NewProcess(t, testtool.Env(env...), testtool.ExitCode(2))
			r := readCounts(t, process.Run(t, build(t, "cmd/rangebridge"), append([]string{"run", "--ring-size", "4KiB", program}, c.args...)...).Output)
			requests := map[string]string{}
			for _, m := range regexp.MustCompile(`(?m)^(\w+) (\w{32})$`).FindAllStringSubmatch(r.output, -1) {
				requests[m[2]] = m[1]
			}
			testtool.Want(t, "requests", len(requests), 4)

			spans := otlptest.ReadJSON(t, strings.NewReader(string(testtool.Must(os.ReadFile(file)))))
			r.spans = map[string]*otlptest.Span{}
			for _, s := range spans {
				r.spans[s.SpanID] = s
			}
			var got []string
			for _, s := range spans {
				line := requests[s.TraceID] + " " + r.path(s)
				if rule := s.Attribute("rangebridge.kept"); rule != "" {
					line += " kept=" + rule
				}
				if s.Attribute("rangebridge.unfinished") != "" {
					line += " unfinished"
				}
				if s.Name != "GC pause" {
					got = append(got, line)
				}
			}
			slices.Sort(got)
			testtool.Want(t, "spans", strings.Join(got, ", "), c.want)
		})
	}
}
