package outbox

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

const (
	hostKey = attribute.Key("host.name")
	// ipKey is what Jaeger's UI tells hosts apart by. Any text will do.
	ipKey = attribute.Key("ip")
)

// OnHost returns a resource that says on which host its spans ran, unless it does already.
// host may be "".
//
// A kernel often runs after its launch has ended. Jaeger takes that for skew between two
// clocks, and moves the kernel, unless the two spans name one host.
func OnHost(resource []attribute.KeyValue, host string) []attribute.KeyValue {
	given := attribute.NewSet(resource...)
	name, _ := given.Value(hostKey)
	host = cmp.Or(name.AsString(), host, "unknown")
	// Of two equal keys, the later wins.
	all := attribute.NewSet(slices.Concat([]attribute.KeyValue{ipKey.String(host)}, resource, []attribute.KeyValue{hostKey.String(host)})...)
	return all.ToSlice()
}
