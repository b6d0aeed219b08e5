package structure

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rangebridge/rangebridge/"

// A rule says what a folder and those below it may depend on, directly or not.
// The first rule that covers a package is its rule.
type rule struct {
	folder string
	// ours lists our folders, apart from its own.
	ours string
	// others lists names from libraries. The standard library is open to all.
	others string
}

const (
	anything = "*"
	inner    = "internal/base internal/native internal/engine"
	// The public packages that bridge stands on, and all that stands below them.
	belowBridge = inner + " internal/shutdown sampler nvtxspan ittspan"
)

var rules = []rule{
	{"internal/base", "", "api"},
	{"internal/native", "internal/base", "api"},
	{"internal/engine", "internal/base internal/native", "api"},
	{"internal/shutdown", "internal/base", "api global"},
	{"internal/profile", "internal/base", "api humanize pprof"},
	{"internal/sdkspan", "internal/base", "api global sdk"},
	{"internal/export", "internal/base internal/shutdown internal/sdkspan", "api global sdk grpc"},
	{"internal/test", anything, anything},
	{"cmd/rangebridge/internal/outbox", "internal", anything},
	{"cmd/rangebridge/internal/report", "cmd/rangebridge/internal/outbox internal", anything},
	{"cmd/rangebridge/internal/run", "cmd/rangebridge/internal/outbox internal", anything},
	{"cmd/rangebridge", anything, anything},
	{"examples", anything, anything},

	{"sampler", "", ""},
	{"nvtxspan", inner, "api"},
	{"ittspan", inner, "api"},
	{"bridge/otlp", belowBridge + " bridge flight internal/export internal/sdkspan", "api global sdk grpc"},
	{"bridge", belowBridge, "api global sdk"},
	{"profiler", belowBridge + " bridge internal/profile", "api global sdk humanize pprof"},
	{"flight", inner + " internal/shutdown internal/sdkspan", "api global sdk"},
	{"observe", inner, "api global"},
}

// libraries names each path outside the module; the first match counts. What is not
// listed comes with gRPC and the exporters.
var libraries = []struct{ name, paths string }{
	{"sqlite", "modernc.org"},
	{"humanize", "github.com/dustin/go-humanize"},
	{"pprof", "github.com/google/pprof/profile"},
	{"grpc", "go.opentelemetry.io/otel/exporters"},
	{"sdk", "go.opentelemetry.io/otel/sdk github.com/google/uuid golang.org/x/sys"},
	{"api", "go.opentelemetry.io/otel/trace go.opentelemetry.io/otel/attribute go.opentelemetry.io/otel/codes " +
		"go.opentelemetry.io/otel/semconv go.opentelemetry.io/otel/internal/attribute github.com/cespare/xxhash"},
	{"global", "go.opentelemetry.io/otel go.opentelemetry.io/auto github.com/go-logr"},
}

func within(pkg, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(f string) bool { return pkg == f || strings.HasPrefix(pkg, f+"/") })
}

func libraryOf(pkg string) string {
	for _, l := range libraries {
		if within(pkg, l.paths) {
			return l.name
		}
	}
	return "grpc"
}

func (r rule) allows(dep string) bool {
	ours, isOurs := strings.CutPrefix(dep, module)
	first, _, _ := strings.Cut(dep, "/")
	switch {
	case isOurs && within(ours, "internal/test"):
		return r.folder == "internal/test"
	case isOurs:
		return r.ours == anything || within(ours, r.folder+" "+r.ours)
	case !strings.Contains(first, "."):
		return true
	default:
		return r.others == anything || slices.Contains(strings.Fields(r.others), libraryOf(dep))
	}
}

func ruleFor(pkg string) (rule, bool) {
	for _, r := range rules {
		if within(pkg, r.folder) {
			return r, true
		}
	}
	return rule{}, false
}

func TestImportsFollowTheTable(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(out)) {
		deps := strings.Fields(line)
		pkg := strings.TrimPrefix(deps[0], module)
		r, ok := ruleFor(pkg)
		if !ok {
			t.Errorf("no rule covers %s", pkg)
			continue
		}
		checked++
		for _, dep := range deps[1:] {
			if !r.allows(dep) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
	if checked < len(rules) {
		t.Errorf("only %d packages were checked", checked)
	}
}

func TestTheTableRefusesWrongEdges(t *testing.T) {
	for _, edge := range [][2]string{
		{"internal/profile/timeline", module + "internal/engine"},
		{"internal/base/names", module + "internal/native/libc"},
		{"bridge", "google.golang.org/grpc"},
		{"internal/export/otelenv", "modernc.org/sqlite"},
		{"nvtxspan", "go.opentelemetry.io/otel/sdk/trace"},
		{"cmd/rangebridge/internal/run/session", module + "cmd/rangebridge/internal/report/input"},
		{"cmd/rangebridge/internal/report/importer", module + "cmd/rangebridge/internal/run/ring"},
		{"cmd/rangebridge/internal/outbox", module + "cmd/rangebridge/internal/report/nsight"},
		{"cmd/rangebridge", module + "internal/test/testtool"},
	} {
		if r, _ := ruleFor(edge[0]); r.allows(edge[1]) {
			t.Errorf("%s may depend on %s", edge[0], edge[1])
		}
	}
}
