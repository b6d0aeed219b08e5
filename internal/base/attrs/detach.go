package attrs

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// Detach replaces the strings in list by copies. Call it on a list that is held under a cap:
// a short string may be part of a long one, which it keeps alive and [Size] cannot see.
//
// The copies share one allocation, so detach again what is left of a list after dropping
// some of it.
func Detach(list []attribute.KeyValue) {
	size := 0
	for i := range list {
		size += len(list[i].Key)
		if v := &list[i].Value; v.Type() == attribute.STRING {
			size += len(v.AsString())
		}
	}
	var copies strings.Builder
	copies.Grow(size)
	copyOf := func(s string) string {
		copies.WriteString(s)
		return copies.String()[copies.Len()-len(s):]
	}
	for i := range list {
		kv := &list[i]
		kv.Key = attribute.Key(copyOf(string(kv.Key)))
		if kv.Value.Type() == attribute.STRING {
			kv.Value = attribute.StringValue(copyOf(kv.Value.AsString()))
		} else {
			kv.Value = detachedValue(kv.Value)
		}
	}
}

func detachedValue(v attribute.Value) attribute.Value {
	switch v.Type() {
	case attribute.BOOL, attribute.INT64, attribute.FLOAT64, attribute.BOOLSLICE, attribute.INT64SLICE, attribute.FLOAT64SLICE:
		return v
	default:
	}
	switch held := v.AsInterface().(type) { // a slice is a copy
	case string:
		return attribute.StringValue(strings.Clone(held))
	case []string:
		for i, item := range held {
			held[i] = strings.Clone(item)
		}
		return attribute.StringSliceValue(held)
	case []attribute.Value:
		for i, item := range held {
			held[i] = detachedValue(item)
		}
		return SliceValue(held)
	case []attribute.KeyValue:
		Detach(held)
		return MapValue(held)
	default:
		return v
	}
}

// Detached is [Detach] for a list that others may be reading. It returns a new one.
func Detached(list []attribute.KeyValue) []attribute.KeyValue {
	list = slices.Clone(list)
	Detach(list)
	return list
}

// DetachedState is [Detached] for a trace state, whose members are parts of the header that it was read from.
func DetachedState(state trace.TraceState) trace.TraceState {
	if state.Len() == 0 {
		return state
	}
	if copied, err := trace.ParseTraceState(state.String()); err == nil {
		return copied
	}
	return state
}

// DetachedContext returns sc with a [DetachedState].
func DetachedContext(sc trace.SpanContext) trace.SpanContext {
	return sc.WithTraceState(DetachedState(sc.TraceState()))
}
