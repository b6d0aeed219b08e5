//go:build integration

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// planted has, for each place where examples/services stalls, the chain of culprits that leads there.
var planted = map[string]string{
	"go":     "gateway: example.Ranker/Rank, ranker: look up",
	"c":      "gateway: example.Ranker/Rank, ranker: score, ranker: load weights",
	"python": "gateway: example.Ranker/Rank, ranker: HTTP GET, embedder: tokenize",
}

// acrossRun is what Jaeger has after one run of examples/services.
type acrossRun struct {
	// Of the requests that stalled, whole counts those that arrived from every process as one
	// tree, and explained those whose culprits lead to the planted range. misses describes the others.
	stalled, whole, explained int
	misses                    []string
	// spans counts all that were exported.
	spans, perSecond int
	// file has the same spans.
	file string
}

func runAcross(t testing.TB, j *jaeger, rules string, flags ...string) (r acrossRun) {
	t.Helper()
	program := build(t, "examples/services", "-tags=nvtx", "CPATH="+sdk(t, "cuda-nvtx-*/targets/*/include"))
	r.file = filepath.Join(t.TempDir(), "spans.jsonl")
	output := sh(t, ".", append(j.env(), "SOT_KEEP="+rules, "SOT_OUTPUT="+r.file),
		append([]string{program, "-rangebridge", build(t, "cmd/rangebridge"), "-python", tool(t, "python")}, flags...)...)
	served := regexp.MustCompile(`requests, (\d+) a second`).FindStringSubmatch(output)
	r.perSecond = testtool.Must(strconv.Atoi(served[1]))

	exported := map[string]int{}
	for _, s := range otlptest.ReadJSON(t, bytes.NewReader(testtool.Must(os.ReadFile(r.file)))) {
		exported[s.TraceID]++
		r.spans++
	}
	for _, m := range regexp.MustCompile(`stalled in (\w+): trace (\w+)`).FindAllStringSubmatch(output, -1) {
		place, id := m[1], m[2]
		var spans []stored
		testtool.Await(t, "Jaeger to store a trace", func() bool {
			spans = j.received(t, id)
			return len(spans) >= exported[id]
		})
		trees, sources, chain := len(j.trees(t, id)), sourcesOf(spans), chainOf(spans)
		isWhole := trees == 1 && sources == "embedder's run, gateway, ranker, ranker's run"
		r.stalled++
		if isWhole {
			r.whole++
		}
		if chain == planted[place] {
			r.explained++
		}
		if !isWhole || chain != planted[place] {
			r.misses = append(r.misses, "a stall in "+place+" is "+strconv.Itoa(trees)+" trees from ["+sources+"], and blames ["+chain+"]")
		}
	}
	return r
}

// sourcesOf lists the processes that sent a trace's spans.
func sourcesOf(spans []stored) string {
	var sources []string
	for _, s := range spans {
		if s.Attribute("nsight.kind") != "" {
			s.service += "'s run"
		}
		sources = append(sources, s.service)
	}
	slices.Sort(sources)
	return strings.Join(slices.Compact(sources), ", ")
}

// chainOf follows the culprits down from the root: each is that of the part directly under the one before.
func chainOf(spans []stored) string {
	var chain []string
	for under := ""; len(chain) < len(spans); {
		part := slices.IndexFunc(spans, func(s stored) bool { return s.ParentSpanID == under && s.Attribute("rangebridge.culprit") != "" })
		if part < 0 {
			break
		}
		under = spans[part].Attribute("rangebridge.culprit_span_id")
		culprit := slices.IndexFunc(spans, func(s stored) bool { return s.SpanID == under })
		if culprit < 0 {
			break
		}
		chain = append(chain, spans[culprit].service+": "+spans[culprit].Name)
	}
	return strings.Join(chain, ", ")
}

func TestAStalledRequestArrivesWholeAcrossServices(t *testing.T) {
	const stalls = 42
	// The stalls are long, so that those of a busy machine explain none of them.
	r := runAcross(t, startJaeger(t, false), "auto", "-rate=200", "-stalls="+strconv.Itoa(stalls), "-stall-for=1500ms", "-stall-every=300ms")
	testtool.Want(t, "requests that stalled", r.stalled, stalls)
	if 100*min(r.whole, r.explained) < 95*stalls {
		t.Errorf("of %d, %d are whole and %d explained:\n%s", stalls, r.whole, r.explained, strings.Join(r.misses, "\n"))
	}

	page, b := filepath.Join(t.TempDir(), "page.html"), startBrowser(t)
	sh(t, ".", nil, build(t, "cmd/rangebridge"), "view", "--output", page, r.file)
	b.open(page, "")
	testtool.WantIn(t, b.text("body"), "look up", "load weights", "tokenize")
	b.wantQuiet(page)
}

// BenchmarkAcross runs examples/services at 200 requests a second, and at the most that it can
// serve. It compares the spans that are exported with those when each process decides alone.
func BenchmarkAcross(b *testing.B) {
	j := startJaeger(b, false)
	for _, rate := range []struct{ name, flag string }{{"200", "-rate=200"}, {"most", "-rate=0"}} {
		b.Run("rate="+rate.name, func(b *testing.B) {
			flags := []string{rate.flag, "-stalls=60", "-stall-for=200ms", "-stall-every=500ms"}
			for b.Loop() {
				r, alone := runAcross(b, j, "auto", flags...), runAcross(b, j, "auto,local", flags...)
				percent := func(n int) float64 { return 100 * float64(n) / float64(r.stalled) }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(r.perSecond), "requests/s")
				b.ReportMetric(percent(r.whole), "%whole")
				b.ReportMetric(percent(r.explained), "%explained")
				b.ReportMetric(percent(alone.whole), "%whole-alone")
				b.ReportMetric(float64(r.spans), "spans")
				b.ReportMetric(float64(r.spans)/float64(alone.spans), "spans/alone")
				for _, miss := range r.misses {
					b.Log(miss)
				}
			}
		})
	}
}
