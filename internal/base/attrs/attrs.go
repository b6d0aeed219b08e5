// Package attrs sizes, copies and prints attribute values. It also handles the kinds that
// OpenTelemetry added after the oldest version that we build with.
package attrs

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// Size estimates the memory that a list keeps alive. It counts shared strings in
// full, so it also exceeds the list's size on the wire.
func Size(list []attribute.KeyValue) int {
	n := cap(list) * int(unsafe.Sizeof(attribute.KeyValue{}))
	for i := range list {
		n += len(list[i].Key)
		switch v := &list[i].Value; v.Type() { // the common kinds need no call
		case attribute.STRING:
			n += len(v.AsString()) + len(v.AsString())/8
		case attribute.INT64:
		default:
			n += valueSize(v)
		}
	}
	return n
}

// StateSize is [Size] for a trace state.
func StateSize(state trace.TraceState) (n int) {
	state.Walk(func(key, value string) bool {
		n += int(unsafe.Sizeof(key)+unsafe.Sizeof(value)) + len(key) + len(value)
		return true
	})
	return n
}

func valueSize(v *attribute.Value) int {
	const element = 16
	n := 0
	switch v.Type() {
	case attribute.BOOL, attribute.INT64, attribute.FLOAT64: // held in the Value itself
	case attribute.STRING:
		n = len(v.AsString())
	default:
		switch held := v.AsInterface().(type) {
		case []bool:
			n = element * len(held)
		case []int64:
			n = element * len(held)
		case []float64:
			n = element * len(held)
		case []string:
			for _, s := range held {
				n += element + len(s)
			}
		case []byte:
			n = len(held)
		case []attribute.Value:
			for _, item := range held {
				n += int(unsafe.Sizeof(item)) + valueSize(&item)
			}
		case []attribute.KeyValue:
			n = Size(held)
		}
	}
	// The allocator rounds up by as much as an eighth.
	return n + n/8
}

// Text returns a value as the specification writes it outside OTLP: a string as it
// stands, and anything else as JSON.
func Text(v attribute.Value) string {
	// Value gained this method along with the newer kinds.
	if s, ok := any(v).(fmt.Stringer); ok {
		return s.String()
	}
	switch held := v.AsInterface().(type) {
	case string:
		return held
	case float64:
		return strings.Trim(floatJSON(held), `"`)
	case []float64:
		items := make([]string, len(held))
		for i, f := range held {
			items[i] = floatJSON(f)
		}
		return "[" + strings.Join(items, ",") + "]"
	case bool, int64, []bool, []int64, []string:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(held) // these types cannot fail
		return strings.TrimSuffix(text.String(), "\n")
	default:
		return ""
	}
}

func floatJSON(f float64) string {
	switch {
	case math.IsNaN(f):
		return `"NaN"`
	case math.IsInf(f, 1):
		return `"Infinity"`
	case math.IsInf(f, -1):
		return `"-Infinity"`
	default:
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
}
