//go:build integration

package integration

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// startAdjustingJaeger starts one that moves spans for clock skew. By default it only warns.
func startAdjustingJaeger(t *testing.T) *jaeger {
	j := startJaeger(t, false)
	j.kill()
	const query = "jaeger_query: {"
	config := bytes.Replace(testtool.Must(os.ReadFile(j.config)), []byte(query), []byte(query+"max_clock_skew_adjust: 1h, "), 1)
	testtool.Want(t, "error", os.WriteFile(j.config, config, 0o600), nil)
	j.start(t)
	return j
}

// startsInUI returns when each span of a trace starts, in microseconds, as Jaeger's UI is told.
func (j *jaeger) startsInUI(t *testing.T, id string) map[string]int64 {
	response := testtool.Must(http.Get("http://" + j.query + "/api/traces/" + id)) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	var answer struct {
		Data []struct {
			Spans []struct {
				SpanID    string
				StartTime int64
			}
		}
	}
	testtool.Want(t, "error", json.NewDecoder(response.Body).Decode(&answer), nil)
	starts := map[string]int64{}
	for _, trace := range answer.Data {
		for _, s := range trace.Spans {
			starts[s.SpanID] = s.StartTime
		}
	}
	return starts
}

// wantTrueTimes asks both of Jaeger's APIs, which tell hosts apart in different ways.
func wantTrueTimes(t *testing.T, j *jaeger, sent []*otlptest.Span) {
	t.Helper()
	byTrace, inAPI, inUI := map[string][]*otlptest.Span{}, 0, 0
	for _, s := range sent {
		byTrace[s.TraceID] = append(byTrace[s.TraceID], s)
	}
	for id, spans := range byTrace {
		arrived, starts := j.trace(t, id), j.startsInUI(t, id)
		for _, s := range spans {
			if got := arrived[s.SpanID]; got != nil && got.Start == s.Start && got.End == s.End {
				inAPI++
			}
			if starts[s.SpanID] == s.Start/1000 {
				inUI++
			}
		}
	}
	if len(sent) == 0 || inAPI != len(sent) || inUI != len(sent) {
		t.Errorf("of %d spans, %d have their true times in Jaeger's API, and %d in its UI", len(sent), inAPI, inUI)
	}
}

// The program, its report and Jaeger are real. The kernel is added to the report.
func TestKernelsUnderExportedGoSpansKeepTheirTimes(t *testing.T) {
	program := build(t, "examples/quickstart")
	// With its launch left out, a kernel is directly under the Go span that it outlasts.
	for least, spans := range map[string]int{"0": 2, "2us": 1} {
		j := startAdjustingJaeger(t)
		env := append(j.env(), "SOT_EVENT_LEVEL=2", "OTEL_RESOURCE_ATTRIBUTES=ip="+testtool.Must(os.Hostname()))
		r := profile(t, testtool.Env(env...), program)
		addLateKernel(t, r.export, r.named("digest")[0])

		command(t, j.env(), "import", "--min-duration", least, r.export)
		sent := otlptest.ReadJSON(t, strings.NewReader(command(t, nil, "import", "--min-duration", least, "-o", "-", r.export)))
		testtool.Want(t, "spans", len(sent), spans)
		testtool.Want(t, "their parent", spanNamed(j.trace(t, sent[0].TraceID), "digest").SpanID, sent[0].ParentSpanID)
		wantTrueTimes(t, j, sent)
	}
}

// addLateKernel adds a launch of 1 µs in the middle of a range, and a kernel of 5 µs after its end.
func addLateKernel(t *testing.T, export string, in *event) {
	db := testtool.Must(sql.Open("sqlite", export))
	defer db.Close()
	testtool.Must(db.ExecContext(t.Context(), fmt.Sprintf(`INSERT INTO StringIds VALUES (-1, 'launch'), (-2, 'gemm');
		DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_KERNEL;
		CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT %[1]d AS start, %[1]d + 1000 AS end, %[3]d AS globalTid, 1 AS correlationId, -1 AS nameId;
		CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT %[2]d AS start, %[2]d + 5000 AS end, %[3]d >> 24 << 24 AS globalPid, 1 AS correlationId,
			-2 AS demangledName, 0 AS deviceId, 7 AS streamId, 1 AS gridX, 1 AS gridY, 1 AS gridZ, 1 AS blockX, 1 AS blockY, 1 AS blockZ`,
		(in.start+in.end)/2, in.end+time.Millisecond, in.thread)))
}
