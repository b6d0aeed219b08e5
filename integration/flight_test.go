//go:build integration

package integration

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// pathCounts counts a trace's spans by the names from the root down. A missing parent is "?".
func pathCounts(spans map[string]*otlptest.Span) map[string]int {
	counts := map[string]int{}
	for _, s := range spans {
		path := s.Name
		for up := s; up != nil && up.ParentSpanID != ""; {
			up = spans[up.ParentSpanID]
			if up == nil {
				path = "? > " + path
			} else {
				path = up.Name + " > " + path
			}
		}
		if !isEvidence(s) {
			counts[path]++
		}
	}
	return counts
}

func rootOf(spans map[string]*otlptest.Span) *otlptest.Span {
	for _, s := range spans {
		if s.ParentSpanID == "" {
			return s
		}
	}
	return &otlptest.Span{}
}

var fineAndKept = []string{"SOT_EVENT_LEVEL=3", "SOT_SPAN_LEVEL=1", "SOT_KEEP=auto"}

func TestEveryStruckRequestIsInJaeger(t *testing.T) {
	j := startJaeger(t, false)
	s := startServer(t, slices.Concat(j.env(), fineAndKept, []string{"OTEL_TRACES_SAMPLER=always_off", "FAULT_EVERY=500"}))
	answers := s.ask(t, 8, 2100)
	s.stop(t, syscall.SIGTERM, 0)

	struck := map[string]bool{}
	for _, m := range regexp.MustCompile(`struck trace (\w+)`).FindAllStringSubmatch(s.output(), -1) {
		struck[m[1]] = true
	}
	others, byRule := 0, map[string]int{}
	for _, a := range answers {
		if spans := j.trace(t, a.Trace); !struck[a.Trace] && len(spans) > 0 {
			others++
			byRule[rootOf(spans).Attribute("rangebridge.kept")]++
		}
	}
	t.Logf("of %d requests, %d were struck, and %d others were kept, by these rules: %v", len(answers), len(struck), others, byRule)
	if len(struck) < 4 || others > len(answers)*3/100 || slices.ContainsFunc(answers, func(a answer) bool { return a.Sampled }) {
		t.Errorf("the server said\n%s", s.output())
	}
	for id := range struck {
		wantWholeRequest(t, j, id)
	}
}

func wantWholeRequest(t *testing.T, j *jaeger, id string) {
	t.Helper()
	spans := j.trace(t, id)
	root, wait := rootOf(spans), spanNamed(spans, "wait for batch")
	const call = " > example.Model/Predict"
	testtool.Want(t, "the request", pathCounts(spans), map[string]int{
		root.Name: 1, root.Name + call: 1, root.Name + call + call: 1, root.Name + call + call + " > wait for batch": 1,
	})
	self, _ := strconv.ParseFloat(root.Attribute("rangebridge.culprit_self_ms"), 64)
	usual, err := strconv.ParseFloat(root.Attribute("rangebridge.culprit_usual_ms"), 64)
	if root.Attribute("rangebridge.kept") != "p99" || root.Attribute("rangebridge.culprit") != "fetch shard" || self < 150 || err != nil || usual > 15 ||
		root.Attribute("http.response.status_code") != "200" || len(wait.Links) != 1 {
		t.Fatalf("trace %s has the root %s, and the links %v", id, root.Attributes, wait.Links)
	}

	batch := j.trace(t, wait.Links[0].TraceID)
	const prepare = "batch > score > prepare weights"
	testtool.Want(t, "the batch", pathCounts(batch), map[string]int{
		"batch": 1, "batch > pack": 1, "batch > score": 1, prepare: 1, prepare + " > shard": 8, prepare + " > shard > fetch shard": 8,
	})
	if !slices.ContainsFunc(slices.Collect(maps.Values(batch)), func(s *otlptest.Span) bool {
		return s.Name == "fetch shard" && time.Duration(s.End-s.Start) >= 150*time.Millisecond && s.Start > root.Start && s.End < root.End
	}) {
		t.Errorf("the stall is not inside trace %s", id)
	}
}

func TestRegionsUnderEverythingAtOnce(t *testing.T) {
	j := startJaeger(t, false)
	env := testtool.Env(append(j.env(), "SOT_KEEP=manual", "OTEL_TRACES_SAMPLER=always_off")...)
	r := profile(t, func(t testing.TB, p *testtool.Process) { env(t, p); testtool.ITT()(t, p) }, build(t, "integration/programs/regions"))
	r.WantWarnings(t)
	if !regexp.MustCompile(`\nrequest +64 .*\n  layer +1344 .*\n    sleep +1280 `).MatchString(r.Output) {
		t.Errorf("the window has\n%s", r.Output)
	}
	naps, kept := map[string]time.Duration{}, map[string]bool{}
	for _, m := range regexp.MustCompile(`served (\w+) (\d+) (\w+)`).FindAllStringSubmatch(r.Output, -1) {
		naps[m[1]], kept[m[1]] = time.Duration(testtool.Must(strconv.Atoi(m[2]))), m[3] == "true"
	}

	wantRegionsInTools(t, r, naps)

	want := map[string]int{"request": 1, "request > layer": 21, "request > layer > sleep": 20}
	check := func(when string) {
		for trace := range naps {
			if got := pathCounts(j.trace(t, trace)); kept[trace] && !maps.Equal(got, want) || !kept[trace] && len(got) > 0 {
				t.Fatalf("%s, trace %s (kept: %v) has %v", when, trace, kept[trace], got)
			}
		}
	}
	check("from the program")
	// Jaeger would hide a span that came twice, so look at what import sends too.
	for _, s := range otlptest.ReadJSON(t, strings.NewReader(command(t, nil, "import", "-o", "-", r.export))) {
		if s.Name != "native" && s.Name != "window" {
			t.Fatalf("import repeats %+v", s)
		}
	}
	command(t, j.env(), "import", r.export)
	want["request > native"] = 1
	check("after import")
}

// wantRegionsInTools takes the length of each trace's sleeps.
func wantRegionsInTools(t *testing.T, r *report, naps map[string]time.Duration) {
	layers, right := r.named("layer"), 0
	for _, e := range r.named("sleep") {
		trace := e.ids["trace_id"]
		if e.kind == pushPop && naps[trace] > 0 && e.end-e.start >= naps[trace] && e.ids["own_span"] == "0" &&
			slices.ContainsFunc(layers, func(l *event) bool { return l.thread == e.thread && l.holds(e) && l.ids["trace_id"] == trace }) {
			right++
		}
	}
	testtool.Want(t, "right regions in Nsight", right, 1280)
	testtool.Want(t, "kept marks", len(r.named("kept")), 32)

	r.ITT.WantBalanced(t)
	right = 0
	for _, e := range r.ITT.Named("sleep") {
		trace := e.Fields["trace_id"]
		if naps[trace] > 0 && e.End-e.Start >= naps[trace] && e.Parent.Name == "layer" && e.Parent.Parent.Fields["trace_id"] == trace {
			right++
		}
	}
	testtool.Want(t, "right regions in ITT", right, 1280)
}

// isEvidence reports whether a span is of what the recorder saw, which comes when it will, and no range.
func isEvidence(s *otlptest.Span) bool {
	return s.Name == "GC pause" || s.Attribute("rangebridge.inferred") != ""
}
