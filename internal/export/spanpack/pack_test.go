package spanpack

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// maker makes the parts of a span at random.
type maker struct{ *rand.Rand }

func some[T any](m maker, item func() T) (list []T) {
	for range m.IntN(4) {
		list = append(list, item())
	}
	return list
}

func (m maker) text() string {
	return strings.Repeat(testtool.Pick(m.Rand, "a", "é\x00", "\xff"), testtool.Pick(m.Rand, 0, 1, 64, 9000))
}

func (m maker) bool() bool     { return m.IntN(2) == 0 }
func (m maker) int() int64     { return int64(m.Uint64()) >> m.IntN(64) }
func (m maker) float() float64 { return testtool.Pick(m.Rand, m.NormFloat64(), math.Inf(-1), 0) }
func (m maker) time() time.Time {
	return testtool.Pick(m.Rand, time.Unix(0, m.int()), time.Time{}.Local())
}

// value gives empty values for the newer kinds, unless the version of OpenTelemetry has them.
func (m maker) value() attribute.Value {
	return testtool.Pick(m.Rand,
		func() attribute.Value { return attribute.Value{} },
		func() attribute.Value { return attribute.BoolValue(m.bool()) },
		func() attribute.Value { return attribute.Int64Value(m.int()) },
		func() attribute.Value { return attribute.Float64Value(m.float()) },
		func() attribute.Value { return attribute.StringValue(m.text()) },
		func() attribute.Value { return attribute.BoolSliceValue(some(m, m.bool)) },
		func() attribute.Value { return attribute.Int64SliceValue(some(m, m.int)) },
		func() attribute.Value { return attribute.Float64SliceValue(some(m, m.float)) },
		func() attribute.Value { return attribute.StringSliceValue(some(m, m.text)) },
		func() attribute.Value { return attrs.BytesValue([]byte(m.text())) },
		func() attribute.Value { return attrs.SliceValue(some(m, m.value)) },
		func() attribute.Value { return attrs.MapValue(some(m, m.attribute)) },
	)()
}

func (m maker) attribute() attribute.KeyValue {
	return attribute.KeyValue{Key: attribute.Key(m.text()), Value: m.value()}
}

func (m maker) context() trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{0: byte(m.int()), 15: byte(m.int())}, SpanID: trace.SpanID{0: byte(m.int()), 7: byte(m.int())},
		TraceFlags: trace.TraceFlags(m.int()), Remote: m.bool(),
		TraceState: testtool.Must(trace.ParseTraceState(testtool.Pick(m.Rand, "", "a=b", "ot=th:8,t@v= x y"))),
	})
}

func (m maker) event() sdktrace.Event {
	return sdktrace.Event{Name: m.text(), Time: m.time(), Attributes: some(m, m.attribute), DroppedAttributeCount: m.IntN(999)}
}

func (m maker) link() sdktrace.Link {
	return sdktrace.Link{SpanContext: m.context(), Attributes: some(m, m.attribute), DroppedAttributeCount: m.IntN(999)}
}

func TestASpanComesBackAsItWas(t *testing.T) {
	testtool.Check(t, 300, func(random *rand.Rand) {
		m := maker{random}
		scope := instrumentation.Scope{Name: m.text(), Attributes: attribute.NewSet(attribute.Int64("k", m.int()))}
		span := tracetest.SpanStub{
			Name: m.text(), SpanContext: m.context(), Parent: m.context(), SpanKind: trace.SpanKind(m.IntN(6)),
			StartTime: m.time(), EndTime: m.time(), Attributes: some(m, m.attribute), Events: some(m, m.event), Links: some(m, m.link),
			Status:            sdktrace.Status{Code: codes.Code(m.IntN(3)), Description: m.text()},
			DroppedAttributes: m.IntN(999), DroppedEvents: m.IntN(999), DroppedLinks: m.IntN(999), ChildSpanCount: m.IntN(999),
			Resource: resource.Empty(), InstrumentationScope: scope, InstrumentationLibrary: scope, //nolint:staticcheck // as in Unpack
		}.Snapshot()
		if got := Unpack(Append(nil, span), OriginOf(span)); !reflect.DeepEqual(got, span) {
			t.Errorf("%+.20v came back as %+.20v", span, got)
		}
	})
}

// A field that a newer SDK adds must be packed too.
func TestEveryFieldIsKnown(t *testing.T) {
	fields := []int{reflect.TypeFor[tracetest.SpanStub]().NumField(), reflect.TypeFor[sdktrace.Event]().NumField(), reflect.TypeFor[sdktrace.Link]().NumField()}
	testtool.Want(t, "the fields of a span, an event and a link", fields, []int{17, 4, 3})
}
