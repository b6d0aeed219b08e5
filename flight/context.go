package flight

import (
	"context"
	"path"
	"reflect"
	"slices"
	"sync"
	"time"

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
// if the struct refers to anything else, from which it may take values.
func parentFieldOf(t reflect.Type) (index []int) {
	if known, found := parentFields.Load(t); found {
		index, _ = known.([]int)
		return index
	}
	others := false
	for _, f := range reflect.VisibleFields(t) {
		switch kind := f.Type.Kind(); {
		case f.Type == reflect.TypeFor[context.Context]() && index == nil:
			index = f.Index
		case kind == reflect.Struct && f.Anonymous: // its fields are among these
		case kind <= reflect.Complex128, kind == reflect.String, kind == reflect.Chan, f.Type == reflect.TypeFor[time.Time]():
		default:
			others = true
		}
	}
	if others && !isKnownWrapper(t.PkgPath()) {
		index = nil
	}
	parentFields.Store(t, index)
	return index
}

// isKnownWrapper reports whether a package's contexts take values only from themselves and their parent.
func isKnownWrapper(pkg string) bool {
	own, _ := path.Split(reflect.TypeFor[request]().PkgPath())
	return slices.Contains([]string{"context", "os/signal", own + "bridge", own + "observe"}, pkg)
}
