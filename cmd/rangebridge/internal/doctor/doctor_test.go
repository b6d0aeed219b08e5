package doctor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// setEnv leaves the given settings as the only ones, with no compiler for the shim.
func setEnv(t *testing.T, settings string) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if prefix, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"SOT", "OTEL", "NVTX", "INTEL"}, prefix) {
			t.Setenv(name, "")
		}
	}
	for _, entry := range strings.Fields("CC=/no/such/cc XDG_CACHE_HOME=" + t.TempDir() + " " + settings) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// wantProblem checks that exactly one finding is a problem and contains text, or with "" that none is.
func wantProblem(t *testing.T, findings []Finding, text string) {
	t.Helper()
	var problems []string
	for _, f := range findings {
		if f.Problem {
			problems = append(problems, f.Text)
		}
	}
	if len(problems) != min(1, len(text)) || !strings.Contains(fmt.Sprint(problems), text) {
		t.Errorf("the problems are %q, want %q", problems, text)
	}
}

func TestWhatIsMissingIsAProblemOnlyIfAskedFor(t *testing.T) {
	dead := otlptest.FreeAddress(t)
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 10 * time.Millisecond // nothing will answer
	for _, tc := range []struct {
		env      string
		required Feature
		problem  string
	}{
		{"CGO_ENABLED=0", "", ""}, // only the provider: no level, cgo, tool, collector or compiler
		{"SOT_KEEP=off", "", ""},
		{"SOT_KEEP=p99 OTEL_TRACES_EXPORTER=console", "", ""},
		{"OTEL_SDK_DISABLED=true OTEL_EXPORTER_OTLP_ENDPOINT=" + dead, "", ""},
		{"OTEL_EXPORTER_OTLP_ENDPOINT=" + dead, "", "does not take spans"},
		{"OTEL_TRACES_EXPORTER=otlp", "", "no endpoint is set"},
		{"SOT_KEEP=p99", "", "no endpoint is set"},
		{"", Collector, "no endpoint is set"},
		{"OTEL_TRACES_EXPORTER=none", Collector, "no spans go to a collector"},
		{"CGO_ENABLED=0", Native, "no native ranges"},
		{"PATH=/no/such/folder", "", ""},
		{"PATH=/no/such/folder", Native, "no go command"},
	} {
		t.Run(strings.ReplaceAll(tc.env, dead, "dead")+" "+string(tc.required), func(t *testing.T) {
			setEnv(t, tc.env)
			required := testtool.Must(ParseFeatures([]string{string(tc.required)}))
			wantProblem(t, testtool.Must(Examine(t.Context(), Options{Required: required, defaultEndpoint: dead})), tc.problem)
		})
	}
}

func TestWhatStopsAKeptRequest(t *testing.T) {
	for _, tc := range []struct {
		rules, env string
		program    program
		problem    string
	}{
		{"p99,250ms,error", "", program{noKeep: true}, ""},
		{"p99,250", "", program{}, `"250" is not a rule`},
		{"p100", "", program{noRecorder: true}, `"p100" is not a rule`},
		{"p99", "", program{noSetup: true, noRecorder: true}, "no flight recorder"},
		{"manual", "", program{noKeep: true}, "never calls flight.Keep"},
		{"manual", "", program{}, ""},
		{"p99", "OTEL_SDK_DISABLED=true", program{}, "nothing is kept"},
		{"p99", "OTEL_SDK_DISABLED=true", program{noSetup: true}, ""},
		{"p99", "OTEL_TRACES_EXPORTER=none", program{}, "go nowhere"},
		{"p99", "OTEL_TRACES_EXPORTER=none", program{ownOptions: true}, ""},
		{"p99", "OTEL_TRACES_EXPORTER=none SOT_OUTPUT=kept.jsonl", program{}, ""},
	} {
		t.Run(tc.rules+" "+tc.env, func(t *testing.T) {
			setEnv(t, tc.env)
			rules, unread := keep.ParseRules(tc.rules)
			wantProblem(t, recorder(rules, unread, testtool.Must(otelenv.Load("")), tc.program), tc.problem)
		})
	}
}

func TestAProgramsOwnExporter(t *testing.T) {
	testtool.Slow(t)
	setEnv(t, "")
	rules := testtool.Must(keep.ParseRules("p99"))
	for p, want := range map[program]bool{{}: true, {noSetup: true}: false, {ownEndpoint: true}: false} {
		testtool.Want(t, fmt.Sprintf("%+v needs the default collector", p), needsCollector(testtool.Must(otelenv.Load("")), rules, p), want)
	}

	r := &otlptest.Receiver{HTTP: true}
	r.Start(t)
	setEnv(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+r.Address)
	s := testtool.Must(otelenv.Load(""))
	testtool.WantIn(t, endpoint(t.Context(), s, program{noSetup: true}).Text, "/v1/traces answers")
	testtool.Want(t, "what otlp.Setup lacks, which would speak gRPC", endpoint(t.Context(), s, program{}).Lacks, Collector)
}
