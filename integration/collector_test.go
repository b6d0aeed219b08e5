//go:build integration

package integration

import (
	"io"
	"maps"
	"math"
	"net/http"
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

// startDocumented runs Jaeger with a configuration from docs, on free ports, less what matches
// each pattern. It also returns the address of the Prometheus exporter, if there is one.
func startDocumented(t *testing.T, file string, without ...string) (j *jaeger, metrics string) {
	t.Helper()
	text := string(testtool.Must(os.ReadFile(filepath.Join("../docs", file))))
	for _, pattern := range without {
		text = replaceOnce(t, text, regexp.MustCompile(pattern).FindString(text), "")
	}
	moved := map[string]string{}
	text = regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(text, func(address string) string {
		_, port, _ := strings.Cut(address, ":")
		moved[port] = otlptest.FreeAddress(t)
		return moved[port]
	})
	j = &jaeger{query: moved["16686"], grpc: moved["4317"], http: moved["4318"], config: filepath.Join(t.TempDir(), file)}
	j.startWith(t, text)
	return j, moved["8889"]
}

// spanMetrics is what a dashboard would show of /search. p90 is the upper bound of its bucket.
type spanMetrics struct{ calls, errors, p90ms float64 }

func scrape(address, service string) (m spanMetrics) {
	response := testtool.Must(http.Get("http://" + address + "/metrics")) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	buckets := map[float64]float64{}
	line := regexp.MustCompile(`duration_milliseconds_bucket\{(.*service_name="` + service + `".*span_name="/search".*),le="(.*)"\} (\d+)`)
	for _, match := range line.FindAllStringSubmatch(string(testtool.Must(io.ReadAll(response.Body))), -1) {
		bound, count := testtool.Must(strconv.ParseFloat(match[2], 64)), testtool.Must(strconv.ParseFloat(match[3], 64))
		buckets[bound] += count
		if math.IsInf(bound, 1) && strings.Contains(match[1], "STATUS_CODE_ERROR") {
			m.errors += count
		}
	}
	m.calls = buckets[math.Inf(1)]
	for _, bound := range slices.Sorted(maps.Keys(buckets)) {
		if buckets[bound] >= 0.9*m.calls {
			m.p90ms = bound
			break
		}
	}
	return m
}

// The traffic has a p90 of 9 ms, and 0.4% errors. About 100 requests of it are sampled.
func TestSpanMetricsBesideTheRecorder(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, without ...string) (m spanMetrics, sampled float64) {
		j, metrics := startDocumented(t, "span-metrics.yaml", without...)
		in := startIncident(t, j, []string{"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01"}, "mix")
		in.awaitEnd(t, exited)
		for _, id := range in.traces("sampled") {
			testtool.Want(t, "a sampled request", pathCounts(j.trace(t, id)), map[string]int{"/search": 1})
		}
		testtool.Want(t, "the mark of a stored error", rootOf(j.trace(t, in.traces("error")[0])).Attribute("rangebridge.unsampled"), "true")

		// The metrics may have been made halfway through the traffic, so wait for a span that came after it.
		last := startIncident(t, j, []string{"OTEL_TRACES_SAMPLER=always_on", "OTEL_SERVICE_NAME=last"}, "one")
		last.awaitEnd(t, exited)
		testtool.Await(t, "the metrics", func() bool { return scrape(metrics, "last").calls > 0 })
		m, sampled = scrape(metrics, "incident"), float64(len(in.traces("sampled")))
		t.Logf("%v requests were sampled, and the metrics are %+v", sampled, m)
		return m, sampled
	}
	t.Run("as documented", func(t *testing.T) {
		if m, sampled := run(t); m.calls != sampled || m.p90ms != 10 || m.errors/m.calls > 0.08 {
			t.Error("the metrics are not those of the sampled requests")
		}
	})
	t.Run("without the filter", func(t *testing.T) {
		if m, sampled := run(t, `processors: \[filter/sampled\], `); m.calls <= sampled || m.p90ms != 200 || m.errors/m.calls <= 0.08 {
			t.Error("kept requests did not skew the metrics, so the other case shows nothing")
		}
	})
}

func TestKeptTracesPassTailSampling(t *testing.T) {
	t.Parallel()
	const filter, bypass, policy = `filter/sampled, `, `.*traces/kept.*\n`, `.*name: kept.*\n`
	cases := []struct {
		name          string
		without, want []string

		j     *jaeger
		in    incident
		going string
	}{
		{name: "as documented", want: []string{"slow", "sampled-slow", "late", "decided"}},
		{name: "with the policy alone", without: []string{filter, bypass}, want: []string{"slow", "sampled-slow", "late"}},
		{name: "with neither", without: []string{filter, bypass, policy}},
	}
	// Nearly all of the time is waiting, so the cases take each step together.
	for i := range cases {
		c := &cases[i]
		c.j, _ = startDocumented(t, "tail-sampling.yaml", c.without...)
		c.going = filepath.Join(t.TempDir(), "go on")
		c.in = startIncident(t, c.j, []string{"OTEL_TRACES_SAMPLER=parentbased_always_off", "OTEL_BSP_SCHEDULE_DELAY=200"}, "parts", c.going)
	}
	// The sampler decides in order of arrival, and lets a sampled error through in every case.
	awaitError := func(j *jaeger, in incident, label string) {
		testtool.Await(t, "the "+label, func() bool {
			ids := in.traces(label)
			return len(ids) > 0 && spanNamed(j.trace(t, ids[0]), "fetch").SpanID != ""
		})
	}
	for _, c := range cases {
		awaitError(c.j, c.in, "first-error")
		writeFile(t, c.going, "")
	}
	for _, c := range cases {
		c.in.awaitEnd(t, exited)
		awaitError(c.j, c.in, "last-error")
		var got []string
		for _, part := range []struct {
			label, top string
			spans      int
		}{{"slow", "/search", 3}, {"sampled-slow", "/search", 3}, {"sampled-healthy", "/about", 2}, {"late", "job", 1}, {"decided", "/search", 3}} {
			for top, spans := range c.j.trees(t, c.in.traces(part.label)[0]) {
				maps.DeleteFunc(spans, func(_ string, s *otlptest.Span) bool { return isEvidence(s) })
				if top.Name == part.top && len(spans) == part.spans && (top.Attribute("rangebridge.snapshot") == "1") == (part.label == "decided") {
					got = append(got, part.label)
				}
			}
		}
		testtool.Want(t, "the whole parts stored "+c.name, got, c.want)
	}
}
