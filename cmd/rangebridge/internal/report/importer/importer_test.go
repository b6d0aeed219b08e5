package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAnyTextSurvivesJSON(t *testing.T) {
	testtool.Check(t, 200, func(random *rand.Rand) {
		text := strings.Join(testtool.Several(random, 6, func() string {
			return testtool.Pick(random, "a", " ", `"`, `\`, "\n", "\x00", "\x7f", "<&>", "é", "\u2028", "😀", `"}]`)
		}), "")
		var out bytes.Buffer
		pair := []attribute.KeyValue{attribute.String(text, text)}
		if n, err := ToJSON(&out, Imported, pair)(t.Context(), []Span{{Name: text, Attributes: pair}, {Name: "next"}}); n != 2 || err != nil {
			t.Fatal(n, err)
		}
		testtool.Want(t, "lines", bytes.Count(out.Bytes(), []byte("\n")), 1)
		s := otlptest.ReadJSON(t, &out)[0]
		var value string
		if err := json.Unmarshal(s.Attributes[0].Value["stringValue"], &value); err != nil {
			t.Fatal(err)
		}
		testtool.Want(t, "name, key and value", []string{s.Name, s.Attributes[0].Key, value}, []string{text, text, text})
	})
}

func TestReusedMessagesKeepNothingOfTheLastRequest(t *testing.T) {
	first := []Span{{Attributes: []attribute.KeyValue{attribute.String("a", "text"), attribute.Int("b", 1), attribute.Bool("c", true)}}}
	second := []Span{{Attributes: []attribute.KeyValue{attribute.Int("d", 2)}}, {Attributes: []attribute.KeyValue{attribute.String("e", "f")}}}
	var reused, fresh protoBuffer
	reused.spans(first)
	got, want := reused.spans(second), fresh.spans(second)
	if !proto.Equal(got[0], want[0]) || !proto.Equal(got[1], want[1]) || got[0].GetAttributes()[0].GetValue().GetIntValue() != 2 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASpansSizeIsCloseToItsMessage(t *testing.T) {
	s := Span{Parent: [8]byte{1}, Name: "void gemm<float>(float*)", Start: nsighttest.Epoch, End: nsighttest.Epoch, Attributes: []attribute.KeyValue{
		attribute.String("gpu.activity", "kernel"), ProcessKey.Int(4711), attribute.Int("gpu.device", 1), attribute.String("gpu.grid", "4,2,1"),
	}}
	if exact := proto.Size(new(protoBuffer).spans([]Span{s})[0]); s.size() < exact || s.size() > exact*11/10 {
		t.Errorf("the size is %d, and the message has %d bytes", s.size(), exact)
	}
}

func TestTheMeterWarnsOnlyOfARateThatTempoWouldRefuse(t *testing.T) {
	for pause, want := range map[time.Duration]int{70 * time.Millisecond: 0, 50 * time.Millisecond: 1} {
		var warnings []string
		meter, now := newTempoMeter(func(line string) { warnings = append(warnings, line) }), time.Unix(1, 0)
		name := strings.Repeat("x", 1e6)
		for request := range 200 {
			meter.add([]Span{{Trace: [16]byte{byte(request)}, Name: name}}, now)
			now = now.Add(pause)
		}
		if len(warnings) != want || want > 0 && !strings.Contains(warnings[0], "15 MB a second") {
			t.Errorf("a megabyte every %v gives %q", pause, warnings)
		}
	}
}

func TestTheSuggestedRateKeepsLiveTracesWithinTheLimit(t *testing.T) {
	const spansInTrace = 3
	path := nsighttest.Write(t, nsighttest.Repeat(11_000*spansInTrace, "NVTX_EVENTS (start, end, eventType, globalTid, text)",
		fmt.Sprintf("i / %d * 100 + i %% %[1]d + 1, i / %[1]d * 100 + 90, 59, 1, 'work'", spansInTrace)))
	r := testtool.Must(nsight.Open(t.Context(), path, func(string, int, int) {}))
	defer r.Close()
	plan, now := NewPlan(r, Filter{MaxSpans: DefaultMaxSpans}), time.Unix(0, nsighttest.Epoch)
	rate := plan.rateForLiveTraces()
	if live := rate * tempoIdleSeconds / spansInTrace; live > tempoLiveTraces || live < tempoLiveTraces/3 {
		t.Errorf("at %d spans a second, %d traces are live", rate, live)
	}
	testtool.Want(t, "warnings at that rate, and above it", []int{len(plan.TempoWarnings(rate, now)), len(plan.TempoWarnings(rate+1, now))}, []int{0, 1})
}
