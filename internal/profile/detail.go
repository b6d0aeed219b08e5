package profile

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Attribute is a key, and its value as text.
type Attribute struct{ Key, Value string }

// Detail is the rest of what a file says of a range or a mark. A nil Detail says nothing.
type Detail struct {
	Attributes []Attribute
	// Arguments is a timeline's args. They are decoded only if they are shown.
	Arguments json.RawMessage
	// Resource describes the process. Many ranges share one.
	Resource *Detail
}

// Get returns the last value of one of the Attributes, or "".
func (d *Detail) Get(key string) string {
	if d == nil {
		return ""
	}
	for _, a := range slices.Backward(d.Attributes) {
		if a.Key == key {
			return a.Value
		}
	}
	return ""
}

// All returns the Attributes, and then the Arguments in order of key.
func (d *Detail) All() []Attribute {
	if d == nil {
		return nil
	}
	var arguments map[string]json.RawMessage
	_ = json.Unmarshal(d.Arguments, &arguments) // anything but an object has no keys
	all := slices.Clip(d.Attributes)
	for _, key := range slices.Sorted(maps.Keys(arguments)) {
		all = append(all, Attribute{key, Text(arguments[key])})
	}
	return all
}

// Text returns the text of a JSON string, and any other value as compact JSON.
func Text(value json.RawMessage) string {
	var text string
	switch {
	case len(value) == 0:
	case value[0] == '"':
		_ = json.Unmarshal(value, &text) // a decoder has checked it
	case value[0] == '{' || value[0] == '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, value)
		text = compact.String()
	default:
		text = string(value)
	}
	return text
}
