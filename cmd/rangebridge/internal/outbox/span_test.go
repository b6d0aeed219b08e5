package outbox

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"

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
	s := Span{Parent: [8]byte{1}, Name: "void gemm<float>(float*)", Start: 1e18, End: 1e18, Attributes: []attribute.KeyValue{
		attribute.String("gpu.activity", "kernel"), ProcessKey.Int(4711), attribute.Int("gpu.device", 1), attribute.String("gpu.grid", "4,2,1"),
	}}
	if exact := proto.Size(new(protoBuffer).spans([]Span{s})[0]); s.Size() < exact || s.Size() > exact*11/10 {
		t.Errorf("the size is %d, and the message has %d bytes", s.Size(), exact)
	}
}
