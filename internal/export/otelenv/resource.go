package otelenv

import (
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// ServiceName is the resource attribute that names the service.
const ServiceName = attribute.Key("service.name")

// Attributes returns what OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES give, sorted
// by key. The service is named service if they do not name it, unless that is "".
func Attributes(service string) (list []attribute.KeyValue, warnings []error) {
	var r reader
	if service != "" {
		list = append(list, ServiceName.String(service))
	}
	v := get("OTEL_RESOURCE_ATTRIBUTES")
	var bad []int
	for i, entry := range strings.Split(v.value, ",") {
		key, value, found := strings.Cut(entry, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		// As in the SDK, a value such as "100%" is taken as it stands.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		if found && key != "" {
			list = append(list, attribute.String(key, value))
		} else if v.value != "" {
			bad = append(bad, i+1)
		}
	}
	r.warnOfEntries(v, bad, "key=value")
	if name := get("OTEL_SERVICE_NAME").value; name != "" {
		list = append(list, ServiceName.String(name))
	}
	set := attribute.NewSet(list...) // of two equal keys, the later wins
	return set.ToSlice(), r.warnings
}

// warnOfEntries gives the places of a list's bad entries, and never their text: in a
// malformed entry, any part may be a secret.
func (r *reader) warnOfEntries(v variable, places []int, wanted string) {
	switch len(places) {
	case 0:
	case 1:
		r.warn(v, "entry %d is not %s; using the rest", places[0], wanted)
	default:
		r.warn(v, "entry %d and %d more are not %s; using the rest", places[0], len(places)-1, wanted)
	}
}
