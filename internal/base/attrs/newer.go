package attrs

import "go.opentelemetry.io/otel/attribute"

// These make the kinds of value that the oldest OpenTelemetry lacks. They are for rebuilding
// a value of that kind, and give an empty one with a version that has none.

// BytesValue returns a value that holds bytes.
func BytesValue(bytes []byte) attribute.Value {
	if key, ok := any(attribute.Key("")).(interface {
		ByteSlice([]byte) attribute.KeyValue
	}); ok {
		return key.ByteSlice(bytes).Value
	}
	return attribute.Value{}
}

// SliceValue returns a value that holds values of any kind.
func SliceValue(items []attribute.Value) attribute.Value {
	if key, ok := any(attribute.Key("")).(interface {
		Slice(...attribute.Value) attribute.KeyValue
	}); ok {
		return key.Slice(items...).Value
	}
	return attribute.Value{}
}

// MapValue returns a value that holds attributes.
func MapValue(list []attribute.KeyValue) attribute.Value {
	if key, ok := any(attribute.Key("")).(interface {
		Map(...attribute.KeyValue) attribute.KeyValue
	}); ok {
		return key.Map(list...).Value
	}
	return attribute.Value{}
}
