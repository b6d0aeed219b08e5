package otlpjson

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestTheLine(t *testing.T) {
	span := &tracepb.Span{
		TraceId: []byte("0123456789abcdef"), SpanId: []byte{0xab, 0, 0, 0, 0, 0, 0, 1}, Name: "<a>\n\xff", Kind: tracepb.Span_SPAN_KIND_SERVER,
		StartTimeUnixNano: 1, EndTimeUnixNano: math.MaxUint64, Status: &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR},
		Attributes: []*commonpb.KeyValue{{Key: "n", Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: 7}}}},
	}
	got := AppendLine([]byte("before\n"), []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: []*tracepb.Span{span}}}}})
	text := strings.ReplaceAll(string(got), "\ufffd", `\ufffd`) // some releases of Go escape it
	testtool.Want(t, "the text", text, "before\n"+`{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{},"spans":[{`+
		`"traceId":"30313233343536373839616263646566","spanId":"ab00000000000001","name":"<a>\n\ufffd","kind":2,"startTimeUnixNano":"1",`+
		`"endTimeUnixNano":"18446744073709551615","attributes":[{"key":"n","value":{"intValue":"7"}}],"status":{"code":2}}]}]}]}`+"\n")
}

// fill gives m's fields random values. It leaves out those that no span of the SDK's has.
func fill(r *rand.Rand, m protoreflect.Message, depth int) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case f.Name() == "entity_refs" || f.Name() == "type" || strings.HasSuffix(string(f.Name()), "strindex"):
		case f.IsList():
			for list, n := m.Mutable(f).List(), r.IntN(3); n > 0 && depth < 9; n-- {
				fill(r, list.AppendMutable().Message(), depth+1)
			}
		case f.Name() == "status":
			m.Set(f, protoreflect.ValueOfMessage((&tracepb.Status{Message: testtool.Pick(r, "", "failed"), Code: 2}).ProtoReflect()))
		case f.ContainingOneof() != nil && r.IntN(4) > 0:
		case f.Message() != nil:
			fill(r, m.Mutable(f).Message(), depth+1)
		case r.IntN(4) > 0:
			m.Set(f, protoreflect.ValueOf(map[protoreflect.Kind]any{
				protoreflect.StringKind:  testtool.Pick(r, "", "a", "{", "\"\\\n\x00\x7f", "é\u2028😀"),
				protoreflect.BytesKind:   []byte{byte(r.Uint32()), 0xff},
				protoreflect.BoolKind:    r.IntN(2) == 0,
				protoreflect.EnumKind:    protoreflect.EnumNumber(r.IntN(6)),
				protoreflect.Uint32Kind:  r.Uint32(),
				protoreflect.Fixed32Kind: r.Uint32(),
				protoreflect.Fixed64Kind: r.Uint64(),
				protoreflect.Int64Kind:   int64(r.Uint64()),
				protoreflect.DoubleKind:  testtool.Pick(r, 0, r.NormFloat64(), 1e300, 5e-324, math.NaN(), math.Inf(1), math.Inf(-1)),
			}[f.Kind()]))
		}
	}
}

func TestProtobufReadsBackEveryField(t *testing.T) {
	ids := regexp.MustCompile(`Id":"[0-9a-f]*`)
	testtool.Check(t, 200, func(r *rand.Rand) {
		var sent, read tracepb.TracesData
		fill(r, sent.ProtoReflect(), 0)
		line := string(AppendLine(nil, sent.GetResourceSpans()))
		inBase64 := ids.ReplaceAllStringFunc(line, func(id string) string {
			return id[:5] + base64.StdEncoding.EncodeToString(testtool.Must(hex.DecodeString(id[5:])))
		})
		if err := protojson.Unmarshal([]byte(inBase64), &read); err != nil || !proto.Equal(&sent, &read) || strings.Count(line, "\n") != 1 {
			t.Errorf("%v was written as %s: %v", &sent, line, err)
		}
	})
}
