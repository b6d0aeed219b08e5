package bridge

import (
	"context"
	"fmt"
	"reflect"
)

var (
	contextType = reflect.TypeFor[context.Context]()
	errorType   = reflect.TypeFor[error]()
)

// Wrap returns fn with each call inside a range of g.
//
// If g's level is off now, Wrap returns fn itself, and raising the level later has no
// effect. A wrapped function checks the level again at each call.
//
// The first context.Context parameter, wherever it stands, is the parent, and fn
// gets the range's context in its place. With none, the span is a root. A last
// result of type error sets the span's status. A panic closes the range and goes on.
//
// Wrap panics, at any level, if fn is not a function. It calls most signatures
// through reflection; [WrapCall] never does.
func Wrap[F any](g *Guard, fn F) F {
	target := mustBeFunc(g, "fn", fn)
	if !g.Enabled() {
		return fn
	}
	wrapped := wrapDirectly(g, fn)
	if wrapped == nil {
		wrapped = wrapByReflection(g, reflect.Value{}, target)
	}
	return wrapped.(F) //nolint:forcetypeassert // made from fn's own type
}

// WrapNamed is [Wrap] with a name made for each call. name takes fn's arguments
// and returns a string, and runs only if the level is on. WrapNamed panics, at
// any level, if it does not fit.
//
// If name itself panics, that is reported, and the guard's own name is used.
func WrapNamed[F, N any](g *Guard, name N, fn F) F {
	target, formatter := mustBeFunc(g, "fn", fn), mustBeFunc(g, "name", name)
	if !formats(formatter.Type(), target.Type()) {
		panic(fmt.Sprintf("rangebridge: guard %q: name is a %v, but must take the arguments of %v and return a string",
			g.site.Name, formatter.Type(), target.Type()))
	}
	if !g.Enabled() {
		return fn
	}
	return wrapByReflection(g, formatter, target).(F) //nolint:forcetypeassert // made from fn's own type
}

// WrapCall is [Wrap] for the usual shape of a call, with no reflection.
func WrapCall[A, R any](g *Guard, fn func(context.Context, A) (R, error)) func(context.Context, A) (R, error) {
	mustBeFunc(g, "fn", fn)
	return wrapCall(g, nil, fn)
}

// WrapCallNamed is [WrapNamed] for the usual shape of a call, with no reflection.
func WrapCallNamed[A, R any](g *Guard, name func(A) string, fn func(context.Context, A) (R, error)) func(context.Context, A) (R, error) {
	mustBeFunc(g, "fn", fn)
	mustBeFunc(g, "name", name)
	return wrapCall(g, name, fn)
}

func wrapCall[A, R any](g *Guard, name func(A) string, fn func(context.Context, A) (R, error)) func(context.Context, A) (R, error) {
	if !g.Enabled() {
		return fn
	}
	return func(ctx context.Context, arg A) (R, error) {
		if !g.Enabled() {
			return fn(ctx, arg)
		}
		text := g.site.Name
		if name != nil {
			text = g.format(func() string { return name(arg) })
		}
		var result R
		err := g.run(ctx, text, func(ctx context.Context) (err error) {
			result, err = fn(ctx, arg)
			return err
		}, nil)
		return result, err
	}
}

// wrapDirectly handles the signatures that need no reflection, and returns nil
// for the rest.
func wrapDirectly(g *Guard, fn any) any {
	root := context.Background()
	switch fn := fn.(type) {
	case func():
		return func() { _ = g.Do(root, func(context.Context) error { fn(); return nil }) }
	case func() error:
		return func() error { return g.Do(root, func(context.Context) error { return fn() }) }
	case func(context.Context):
		return func(ctx context.Context) { _ = g.Do(ctx, func(ctx context.Context) error { fn(ctx); return nil }) }
	case func(context.Context) error:
		return func(ctx context.Context) error { return g.Do(ctx, fn) }
	}
	return nil
}

// wrapByReflection takes the zero Value for no formatter.
func wrapByReflection(g *Guard, formatter, target reflect.Value) any {
	t := target.Type()
	ctxAt := 0
	for ctxAt < t.NumIn() && t.In(ctxAt) != contextType {
		ctxAt++
	}
	hasCtx, hasErr := ctxAt < t.NumIn(), t.NumOut() > 0 && t.Out(t.NumOut()-1) == errorType

	return reflect.MakeFunc(t, func(args []reflect.Value) (results []reflect.Value) {
		if !g.Enabled() {
			return call(target, args)
		}
		name := g.site.Name
		if formatter.IsValid() {
			name = g.format(func() string { return call(formatter, args)[0].String() })
		}
		var ctx context.Context
		if hasCtx {
			ctx, _ = args[ctxAt].Interface().(context.Context)
		}
		// The error reaches the caller in results.
		_ = g.run(ctx, name, func(ctx context.Context) (err error) {
			if hasCtx {
				args[ctxAt] = reflect.ValueOf(&ctx).Elem()
			}
			if results = call(target, args); hasErr {
				err, _ = results[len(results)-1].Interface().(error)
			}
			return err
		}, nil)
		return results
	}).Interface()
}

func call(fn reflect.Value, args []reflect.Value) []reflect.Value {
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args)
	}
	return fn.Call(args)
}

func formats(name, fn reflect.Type) bool {
	if name.NumIn() != fn.NumIn() || name.NumOut() != 1 || name.Out(0).Kind() != reflect.String {
		return false
	}
	for i := range fn.NumIn() {
		if !fn.In(i).AssignableTo(name.In(i)) {
			return false
		}
	}
	return true
}

func mustBeFunc(g *Guard, role string, fn any) reflect.Value {
	v := reflect.ValueOf(fn)
	switch {
	case g == nil:
		panic("rangebridge: cannot wrap with a nil guard")
	case v.Kind() != reflect.Func:
		panic(fmt.Sprintf("rangebridge: guard %q: %s is a %T, not a function", g.site.Name, role, fn))
	case v.IsNil():
		panic(fmt.Sprintf("rangebridge: guard %q: %s is nil", g.site.Name, role))
	}
	return v
}
