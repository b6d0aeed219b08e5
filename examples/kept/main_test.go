package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// A loaded machine may hold up the whole process, or leave too few looks, and the recorder then says that.
var verdict = regexp.MustCompile(`(?m)^GET /search  \d+ ms  (culprit: read index, \d+ ms \(usually [\d.]+\)` +
	`(  why: lock, \d+ ms, at \w+\.\(\*index\)\.lookup main\.go:\d+)?|why: (starved|throttled), \d+ ms)$`)

func TestTheSlowRequestArrivesWithItsCulprit(t *testing.T) {
	file := filepath.Join(t.TempDir(), "kept.jsonl")
	testtool.SetLevel(t, 2)
	t.Setenv("SOT_KEEP", "auto")
	t.Setenv("SOT_OUTPUT", file)
	t.Setenv("SOT_SHUTDOWN_TIMEOUT", "2m")
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	t.Setenv("OTEL_TRACES_EXPORTER", "none")
	var out strings.Builder
	testtool.Want(t, "the error", run(t.Context(), &out), nil)
	if !verdict.MatchString(out.String()) {
		t.Errorf("it printed %q", &out)
	}
	spans := string(testtool.Must(os.ReadFile(file)))
	testtool.WantIn(t, spans, `{"key":"request.number","value":{"intValue":"217"}}`)
	// Others may be slow too, and are rightly kept.
	kept := strings.Count(spans, `"name":"GET /search"`)
	if kept > requests/3 {
		t.Errorf("%d requests were sent", kept)
	}
	for name, each := range map[string]int{"parse": 1, "search": 1, "shard": 3, "read index": 3, "score": 3} {
		testtool.Want(t, name, strings.Count(spans, `"name":"`+name+`"`), each*kept)
	}
}
