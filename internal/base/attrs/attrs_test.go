package attrs_test

import (
	"bytes"
	"encoding/json"
	"go/version"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// newer makes a value of a kind that the oldest OpenTelemetry lacks, through the method
// of attribute.Key with that name. It skips the test in a version that is too old.
func newer(t *testing.T, kind string, held any) attribute.Value {
	t.Helper()
	method := reflect.ValueOf(attribute.Key("")).MethodByName(kind)
	if !method.IsValid() {
		if version.Compare("go"+otel.Version(), "go1.48") >= 0 {
			t.Fatalf("OpenTelemetry %s has no Key.%s", otel.Version(), kind)
		}
		t.Skipf("OpenTelemetry %s has no %s; make test-newest runs this", otel.Version(), kind)
	}
	call := method.Call
	if method.Type().IsVariadic() {
		call = method.CallSlice
	}
	kv, _ := call([]reflect.Value{reflect.ValueOf(held)})[0].Interface().(attribute.KeyValue)
	return kv.Value
}

// inTimeline returns the JSON that a timeline holds for v.
func inTimeline(t *testing.T, v attribute.Value) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := timeline.Write(&out, &profile.Profile{
		Ranges:     []profile.Range{{Kind: &profile.Kind{}, Parent: profile.None}},
		Attributes: map[int32][]attribute.KeyValue{0: {{Key: "v", Value: v}}},
	}); err != nil {
		t.Fatal(err)
	}
	var file struct {
		TraceEvents []struct {
			Args struct{ Attributes struct{ V json.RawMessage } }
		}
	}
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	return file.TraceEvents[0].Args.Attributes.V
}

// wantText checks a value's text, and that a timeline holds it as a string or as it stands.
func wantText(t *testing.T, v attribute.Value, want string) {
	t.Helper()
	// Since Go 1.27, package json writes the replacement character as it stands. Both forms mean the same.
	escape := strings.NewReplacer("\ufffd", `\ufffd`).Replace
	testtool.Want(t, "the text of a "+v.Type().String(), escape(attrs.Text(v)), want)
	written := inTimeline(t, v)
	var text string
	if json.Unmarshal(written, &text) != nil {
		text = string(written)
	}
	testtool.Want(t, "the timeline's "+v.Type().String(), escape(text), want)
}

// With the oldest OpenTelemetry this tests our code, and with the newest, theirs.
func TestTextIsTheSameInEveryVersion(t *testing.T) {
	for want, v := range map[string]attribute.Value{
		"":                     {},
		"true":                 attribute.BoolValue(true),
		"-9223372036854775808": attribute.Int64Value(math.MinInt64),
		"0.1":                  attribute.Float64Value(0.1),
		"1e+21":                attribute.Float64Value(1e21),
		"NaN":                  attribute.Float64Value(math.NaN()),
		"-Infinity":            attribute.Float64Value(math.Inf(-1)),
		"a \"b\"\n<c>":         attribute.StringValue("a \"b\"\n<c>"),
		"[]":                   attribute.StringSliceValue(nil),
		"[true,false]":         attribute.BoolSliceValue([]bool{true, false}),
		"[1,-2]":               attribute.Int64SliceValue([]int64{1, -2}),

		`[1e+06,1e-07,-0,"NaN","Infinity"]`: attribute.Float64SliceValue([]float64{1e6, 1e-7, math.Copysign(0, -1), math.NaN(), math.Inf(1)}),
		`["<é>","\"\\","\n\t\b\u0001"]`:     attribute.StringSliceValue([]string{"<é>", `"\`, "\n\t\b\x01"}),
		`["\ufffd","\u2028"]`:               attribute.StringSliceValue([]string{"\xff", "\u2028"}),
	} {
		wantText(t, v, want)
	}
}

func TestTextOfNewerKinds(t *testing.T) {
	blob := newer(t, "ByteSlice", []byte{0, 1, 0xff})
	list := newer(t, "Slice", []attribute.Value{attribute.IntValue(1), attribute.StringValue(`"`), blob, attribute.Float64Value(math.NaN())})
	wantText(t, blob, "AAH/")
	wantText(t, list, `[1,"\"","AAH/","NaN"]`)
	wantText(t, newer(t, "Slice", []attribute.Value{list, {}}), `[[1,"\"","AAH/","NaN"],null]`)
	wantText(t, newer(t, "Map", []attribute.KeyValue{attribute.Bool("a", true), {Key: "b\n", Value: list}}), `{"a":true,"b\n":[1,"\"","AAH/","NaN"]}`)
}

func TestSizeCoversWhatAValueKeepsAlive(t *testing.T) {
	testtool.Slow(t)
	const n = 10_000
	text := func() string { return strings.Repeat("x", n) }
	for kind, makeValue := range map[string]func(*testing.T) attribute.Value{
		"string":  func(*testing.T) attribute.Value { return attribute.StringValue(text()) },
		"strings": func(*testing.T) attribute.Value { return attribute.StringSliceValue([]string{text(), text()}) },
		"ints":    func(*testing.T) attribute.Value { return attribute.Int64SliceValue(make([]int64, n)) },
		"floats":  func(*testing.T) attribute.Value { return attribute.Float64SliceValue(make([]float64, n)) },
		"bytes":   func(t *testing.T) attribute.Value { return newer(t, "ByteSlice", make([]byte, n)) },
		"long slice": func(t *testing.T) attribute.Value {
			return newer(t, "Slice", make([]attribute.Value, n/10))
		},
		"nested slice": func(t *testing.T) attribute.Value {
			return newer(t, "Slice", []attribute.Value{newer(t, "Slice", []attribute.Value{attribute.StringValue(text())})})
		},
		"map": func(t *testing.T) attribute.Value {
			return newer(t, "Map", []attribute.KeyValue{{Key: attribute.Key(text()), Value: newer(t, "ByteSlice", make([]byte, n))}})
		},
	} {
		t.Run(kind, func(t *testing.T) {
			makeValue(t) // reflection keeps what it makes the first time
			before := testtool.Heap()
			list := make([]attribute.KeyValue, 500)
			for i := range list {
				list[i] = attribute.KeyValue{Key: "key", Value: makeValue(t)}
			}
			live, size := testtool.Heap()-before, int64(attrs.Size(list))
			if size < live || size > 3*live {
				t.Errorf("the size is %d, and %d bytes are live", size, live)
			}
			runtime.KeepAlive(list)
		})
	}
}

func TestDetachReachesIntoNewerKinds(t *testing.T) {
	nested := func(text func() string) attribute.Value {
		inMap := newer(t, "Map", []attribute.KeyValue{attribute.String(text(), text()), {Key: "b", Value: newer(t, "ByteSlice", []byte{1})}})
		return newer(t, "Slice", []attribute.Value{attribute.StringValue(text()), inMap})
	}
	want := attrs.Text(nested(func() string { return "excerpt" }))
	var list []attribute.KeyValue
	testtool.WantHeapWithin(t, 1<<19, func() { list = attrs.Detached([]attribute.KeyValue{{Key: "k", Value: nested(testtool.Excerpt)}}) })
	testtool.Want(t, "the copy", attrs.Text(list[0].Value), want)
	testtool.Want(t, "bytes", attrs.BytesValue([]byte{1}), newer(t, "ByteSlice", []byte{1}))
}
