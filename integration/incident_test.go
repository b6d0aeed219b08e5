//go:build integration

package integration

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// incident is a run of programs/incident.
type incident struct{ *background }

// startIncident runs it under SOT_KEEP=auto, with nothing sampled unless env says otherwise.
func startIncident(t *testing.T, j *jaeger, env []string, args ...string) incident {
	t.Helper()
	env = slices.Concat(j.env(), []string{"SOT_EVENT_LEVEL=1", "SOT_KEEP=auto", "OTEL_TRACES_SAMPLER=always_off"}, env)
	return incident{startBackground(t, env, nil, append([]string{build(t, "integration/programs/incident")}, args...)...)}
}

const (
	exited = "exit status 0"
	killed = "signal: killed"
)

func (in incident) awaitEnd(t *testing.T, want string) {
	t.Helper()
	testtool.Await(t, "the program to end", func() bool {
		select {
		case <-in.ended:
			return true
		default:
			return false
		}
	})
	if got := in.cmd.ProcessState.String(); got != want {
		t.Fatal("the program ended with", got)
	}
	(&testtool.Result{Output: in.output()}).WantWarnings(t)
}

// traces returns the ids that were printed with a label.
func (in incident) traces(label string) (ids []string) {
	for _, m := range regexp.MustCompile(`(?m)^trace `+label+` (\w+)\n`).FindAllStringSubmatch(in.output(), -1) {
		ids = append(ids, m[1])
	}
	return ids
}

// wantRequest checks that spans are one whole request of programs/incident, and returns its "fetch".
func wantRequest(t *testing.T, spans map[string]*otlptest.Span, route, rule string) (fetch *otlptest.Span) {
	t.Helper()
	testtool.Want(t, "the request", pathCounts(spans), map[string]int{route: 1, route + " > parse": 1, route + " > fetch": 1})
	testtool.Want(t, "the rule", rootOf(spans).Attribute("rangebridge.kept"), rule)
	return spanNamed(spans, "fetch")
}

// wantSlowFetch checks a request to /search that was held up in "fetch".
func wantSlowFetch(t *testing.T, spans map[string]*otlptest.Span, unfinished bool) {
	t.Helper()
	root, fetch := rootOf(spans), wantRequest(t, spans, "/search", "p99")
	testtool.Want(t, "the culprit", root.Attribute("rangebridge.culprit"), "fetch")
	testtool.Want(t, "the culprit's span", root.Attribute("rangebridge.culprit_span_id"), fetch.SpanID)
	for _, s := range spans {
		testtool.Want(t, s.Name+" is unfinished", s.Attribute("rangebridge.unfinished") == "true", unfinished && (s == root || s == fetch))
		testtool.Want(t, s.Name+" is marked as unsampled", s.Attribute("rangebridge.unsampled"), "true")
	}
}

func TestHungRequestsOutliveSIGKILL(t *testing.T) {
	t.Parallel()
	j := startJaeger(t, false)
	in := startIncident(t, j, nil, "hang")
	in.awaitEnd(t, killed)
	testtool.Want(t, "hung requests", len(in.traces("hung")), 5)
	for _, id := range in.traces("hung") {
		testtool.Await(t, "a snapshot", func() bool { return rootOf(j.trace(t, id)).SpanID != "" })
		for top, spans := range j.trees(t, id) {
			wantSlowFetch(t, spans, true)
			if top.Attribute("rangebridge.snapshot") == "" {
				t.Errorf("%+v is no snapshot", top)
			}
		}
	}
}

func TestOverdueRequestsAreSentAtTheEnd(t *testing.T) {
	t.Parallel()
	j := startJaeger(t, false)
	for how, in := range map[string]incident{"Shutdown": startIncident(t, j, nil, "shutdown"), "Exit": startIncident(t, j, nil, "exit")} {
		t.Run(how, func(t *testing.T) {
			in.awaitEnd(t, exited)
			testtool.Want(t, "hung requests", len(in.traces("hung")), 20)
			for _, id := range in.traces("hung") {
				cutOff := 0
				for top, spans := range j.trees(t, id) {
					wantSlowFetch(t, spans, true)
					if top.Attribute("rangebridge.snapshot") == "" {
						cutOff++
					}
				}
				testtool.Want(t, "requests beside the snapshots of trace "+id, cutOff, 1)
			}
		})
	}
}

func TestASlowRequestOutlivesACrash(t *testing.T) {
	t.Parallel()
	j := startJaeger(t, false)
	// With this delay, no batch can happen to be due before the crash.
	in := startIncident(t, j, []string{"OTEL_BSP_SCHEDULE_DELAY=600000"}, "crash")
	in.awaitEnd(t, killed)
	id := in.traces("slow")[0]
	testtool.Await(t, "the slow request", func() bool { return rootOf(j.trace(t, id)).SpanID != "" })
	wantSlowFetch(t, j.trace(t, id), false)
}

func TestAnErrorStormHidesNothingElse(t *testing.T) {
	t.Parallel()
	j := startJaeger(t, false)
	in := startIncident(t, j, nil, "storm")
	in.awaitEnd(t, exited)
	testtool.Want(t, "stalls", len(in.traces("stall")), 10)
	for _, id := range in.traces("stall") {
		wantSlowFetch(t, j.trace(t, id), false)
	}
	testtool.Want(t, "rare errors", len(in.traces("error")), 10)
	for _, id := range in.traces("error") {
		wantRequest(t, j.trace(t, id), "/pay", "error")
	}

	storm, kept := in.traces("storm"), 0
	for _, id := range storm {
		if spans := j.trace(t, id); len(spans) > 0 {
			wantRequest(t, spans, "/broken", "error")
			kept++
		}
	}
	skipped := testtool.Must(strconv.Atoi(regexp.MustCompile(`SkippedRequests:(\d+)`).FindStringSubmatch(in.output())[1]))
	t.Logf("of the storm's %d failures, %d were kept; %d requests were counted as skipped", len(storm), kept, skipped)
	if kept == 0 || kept > len(storm)/4 || kept+skipped < len(storm) {
		t.Error("the storm should give some examples, and a count of the rest")
	}
}
