// Package spanpack holds an ended span as bytes. Those are a fraction of the span's size, have
// a size that is known exactly, and keep nothing else alive, such as a long string of which
// an attribute is a part. The form is for memory only, and may change at any time.
package spanpack

import (
	"encoding/binary"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// A value begins with its kind.
const (
	kindEmpty = iota
	kindBool
	kindInt
	kindFloat
	kindString
	kindBools
	kindInts
	kindFloats
	kindStrings
	kindBytes
	kindValues
	kindMap
)

// Append adds to b all of s but its [Origin].
func Append(b []byte, s sdktrace.ReadOnlySpan) []byte {
	b = appendString(b, s.Name())
	b = appendContext(b, s.SpanContext())
	b = appendContext(b, s.Parent())
	b = appendInt(b, s.SpanKind())
	b = appendTime(b, s.StartTime())
	b = appendTime(b, s.EndTime())
	b = appendList(b, s.Attributes(), appendAttribute)
	b = appendList(b, s.Events(), appendEvent)
	b = appendList(b, s.Links(), appendLink)
	b = appendInt(b, s.Status().Code)
	b = appendString(b, s.Status().Description)
	b = appendInt(b, s.DroppedAttributes())
	b = appendInt(b, s.DroppedEvents())
	b = appendInt(b, s.DroppedLinks())
	return appendInt(b, s.ChildSpanCount())
}

func appendEvent(b []byte, e sdktrace.Event) []byte {
	b = appendString(b, e.Name)
	b = appendTime(b, e.Time)
	b = appendList(b, e.Attributes, appendAttribute)
	return appendInt(b, e.DroppedAttributeCount)
}

func appendLink(b []byte, l sdktrace.Link) []byte {
	b = appendContext(b, l.SpanContext)
	b = appendList(b, l.Attributes, appendAttribute)
	return appendInt(b, l.DroppedAttributeCount)
}

func appendContext(b []byte, sc trace.SpanContext) []byte {
	traceID, spanID := sc.TraceID(), sc.SpanID()
	b = append(append(b, traceID[:]...), spanID[:]...)
	b = appendInt(b, sc.TraceFlags())
	b = appendBool(b, sc.IsRemote())
	return appendString(b, sc.TraceState().String())
}

func appendAttribute(b []byte, kv attribute.KeyValue) []byte {
	return appendValue(appendString(b, string(kv.Key)), kv.Value)
}

func appendValue(b []byte, v attribute.Value) []byte {
	// AsInterface would allocate for these.
	switch v.Type() {
	case 0: // no value, whose name depends on the version
		return appendInt(b, kindEmpty)
	case attribute.BOOL:
		return appendBool(appendInt(b, kindBool), v.AsBool())
	case attribute.INT64:
		return appendInt(appendInt(b, kindInt), v.AsInt64())
	case attribute.FLOAT64:
		return appendFloat(appendInt(b, kindFloat), v.AsFloat64())
	case attribute.STRING:
		return appendString(appendInt(b, kindString), v.AsString())
	default:
		return appendComposite(b, v)
	}
}

func appendComposite(b []byte, v attribute.Value) []byte {
	switch held := v.AsInterface().(type) {
	case []bool:
		return appendList(appendInt(b, kindBools), held, appendBool)
	case []int64:
		return appendList(appendInt(b, kindInts), held, appendInt)
	case []float64:
		return appendList(appendInt(b, kindFloats), held, appendFloat)
	case []string:
		return appendList(appendInt(b, kindStrings), held, appendString)
	case []byte:
		return appendString(appendInt(b, kindBytes), string(held))
	case []attribute.Value:
		return appendList(appendInt(b, kindValues), held, appendValue)
	case []attribute.KeyValue:
		return appendList(appendInt(b, kindMap), held, appendAttribute)
	default: // a kind that is newer than this code
		return appendString(appendInt(b, kindString), attrs.Text(v))
	}
}

func appendList[T any](b []byte, list []T, appendItem func([]byte, T) []byte) []byte {
	b = appendInt(b, len(list))
	for _, item := range list {
		b = appendItem(b, item)
	}
	return b
}

func appendTime(b []byte, t time.Time) []byte {
	return appendInt(appendInt(b, t.Unix()), t.Nanosecond())
}

func appendString(b []byte, s string) []byte { return append(appendInt(b, len(s)), s...) }

func appendFloat(b []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendInt[T ~int | ~int64 | ~uint32 | ~byte](b []byte, n T) []byte {
	return binary.AppendVarint(b, int64(n))
}
