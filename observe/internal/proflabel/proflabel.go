// Package proflabel reads the calling goroutine's pprof labels, which runtime/pprof
// can only set.
//
// The runtime exports the pointer to them for this use, and has promised to keep doing so
// (go.dev/issue/67401). Nothing here knows what it points to: it is only ever handed back to
// runtime/pprof, as the value that a context would hold.
package proflabel

import (
	"context"
	"reflect"
	"runtime/pprof"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/contextkey"
)

//go:linkname currentPointer runtime/pprof.runtime_getProfLabel
func currentPointer() unsafe.Pointer

//go:linkname setCurrentPointer runtime/pprof.runtime_setProfLabel
func setCurrentPointer(unsafe.Pointer)

// Set is an unchanging set of labels. The zero Set is empty. Two are equal only if one is a
// copy of the other.
type Set struct{ pointer unsafe.Pointer }

var (
	// contextKey is the key of a context's labels, and valueType the type of what is under it.
	contextKey = contextkey.AskedBy(func(ctx context.Context) { pprof.Label(ctx, "") })
	valueType  = reflect.TypeOf(pprof.WithLabels(context.Background(), pprof.Labels()).Value(contextKey))
)

// Works reports whether this version of Go keeps labels as the package expects. If not,
// nothing else here may be called.
func Works() bool {
	if valueType == nil || valueType.Kind() != reflect.Pointer {
		return false
	}
	same := make(chan bool)
	go pprof.Do(context.Background(), pprof.Labels("key", "value"), func(ctx context.Context) { same <- Current() == In(ctx) })
	return <-same
}

// IsKey reports whether key is the one under which a context holds labels.
func IsKey(key any) bool { return key == contextKey }

// New returns the set of the given keys and values, which alternate. It is quickest if the keys are sorted.
func New(pairs ...string) Set {
	return In(pprof.WithLabels(context.Background(), pprof.Labels(pairs...)))
}

// Current returns the labels of the calling goroutine.
func Current() Set { return Set{currentPointer()} }

// In returns the labels of a context.
func In(ctx context.Context) Set {
	if value := ctx.Value(contextKey); value != nil {
		return Set{reflect.ValueOf(value).UnsafePointer()}
	}
	return Set{}
}

// Apply makes s the labels of the calling goroutine.
func (s Set) Apply() { setCurrentPointer(s.pointer) }

// ContextValue returns what a context with these labels holds under the key.
func (s Set) ContextValue() any { return reflect.NewAt(valueType.Elem(), s.pointer).Interface() }

// All yields each key and its value.
func (s Set) All(yield func(key, value string) bool) {
	if s.pointer != nil {
		pprof.ForLabels(context.WithValue(context.Background(), contextKey, s.ContextValue()), yield)
	}
}
