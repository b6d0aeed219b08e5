package flight

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/baggage"
)

// Some web frameworks hand out a pooled object as the context. Once its request has ended it is another's,
// and a read may give that one's values, or crash.

// maxDepth ends the search of a chain that has come to contain itself.
const maxDepth = 1 << 16

// lasting returns the first context that may be used after its request, or else an empty one.
func lasting(contexts ...context.Context) context.Context {
	if i := slices.IndexFunc(contexts, isLasting); i >= 0 {
		return contexts[i]
	}
	return context.Background()
}

// withBaggageOf returns base with the baggage of the first lasting context.
func withBaggageOf(base context.Context, from ...context.Context) context.Context {
	return baggage.ContextWithBaggage(base, baggage.FromContext(lasting(from...)))
}

// isLasting reports whether ctx is only wrappers around an empty context. It calls none of their methods.
func isLasting(ctx context.Context) bool {
	v := reflect.ValueOf(ctx)
	for range maxDepth {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return false
		}
		field := parentFieldOf(v.Type())
		if field == nil {
			return v.Type().PkgPath() == "context"
		}
		parent, err := v.FieldByIndexErr(field)
		if err != nil {
			return false
		}
		v = parent.Elem()
	}
	return false
}

var parentFields sync.Map

// parentFieldOf returns the index of the one context that a struct wraps. It is nil if there is none, or
// if the struct may take values from elsewhere: from a map of its own, or a context of another type.
func parentFieldOf(t reflect.Type) (index []int) {
	if known, found := parentFields.Load(t); found {
		index, _ = known.([]int)
		return index
	}
	contextType, others := reflect.TypeFor[context.Context](), false
	for _, f := range reflect.VisibleFields(t) {
		if f.Type == contextType && index == nil {
			index = f.Index
		} else if f.Type.Kind() == reflect.Map || f.Type.Implements(contextType) && f.Type != reflect.PointerTo(t) {
			others = true
		}
	}
	if others && t.PkgPath() != "context" {
		index = nil
	}
	parentFields.Store(t, index)
	return index
}
