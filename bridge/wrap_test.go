package bridge_test

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"unsafe"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

// same compares the closures, where reflect would compare only their code.
func same[F any](a, b F) bool {
	return *(*unsafe.Pointer)(unsafe.Pointer(&a)) == *(*unsafe.Pointer)(unsafe.Pointer(&b))
}

func TestWrapReturnsTheFunctionItselfWhenOff(t *testing.T) {
	r, offset := newRig(), 1
	g := r.guard("g")
	fn := func(_ context.Context, n int) (int, error) { return n + offset, nil }
	for level, wantSame := range []bool{true, false} {
		testtool.SetLevel(t, level)
		for i, wrapped := range []func(context.Context, int) (int, error){
			bridge.Wrap(g, fn), bridge.WrapNamed(g, func(context.Context, int) string { return "n" }, fn),
			bridge.WrapCall(g, fn), bridge.WrapCallNamed(g, func(int) string { return "n" }, fn),
		} {
			n, _ := wrapped(background, 1)
			testtool.Want(t, fmt.Sprint("level ", level, ", wrapper ", i), fmt.Sprint(same(wrapped, fn), n), fmt.Sprint(wantSame, 2))
		}
	}
	testtool.Want(t, "spans", r.names(), []string{"g", "n", "g", "n"})
}

func TestWrappedChecksTheLevelBeforeFormatting(t *testing.T) {
	testtool.SetLevel(t, 1)
	r, formatted := newRig(), 0
	a := bridge.WrapNamed(r.guard("g"), func(int) string { formatted++; return "" }, func(int) {})
	b := bridge.WrapCallNamed(r.guard("g"), func(int) string { formatted++; return "" },
		func(context.Context, int) (int, error) { return 0, nil })
	sampler.SetLevel(0)
	a(1)
	_, _ = b(background, 1)
	testtool.Want(t, "formatter calls and spans", []int{formatted, len(r.names())}, []int{0, 0})
}

type handler func(name string, ctx context.Context, other context.Context, rest ...int) (int, error) //nolint:revive // on purpose

func TestWrapAnySignature(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		r := newRig()
		ctx, parent := r.Tracer("t").Start(background, "parent")
		defer parent.End()
		var seen trace.SpanContext
		h := bridge.WrapNamed(r.guard("g"),
			func(name string, _, _ context.Context, rest ...int) string { return fmt.Sprint(name, rest) },
			handler(func(_ string, ctx, other context.Context, rest ...int) (int, error) {
				seen = trace.SpanContextFromContext(ctx)
				testtool.Want(t, "the second context", other, background)
				return len(rest), fs.ErrClosed
			}))
		n, err := h("call", ctx, background, 7, 8)
		span := r.one(t, "call[7 8]")
		testtool.Want(t, "results", fmt.Sprint(n, err), fmt.Sprint(2, fs.ErrClosed))
		testtool.Want(t, "ids", []trace.SpanContext{span.SpanContext(), span.Parent()}, []trace.SpanContext{seen, parent.SpanContext()})
		testtool.Want(t, "status", span.Status().Code, codes.Error)
		_, _ = h("nil", nil, background)
		r.one(t, "nil[]")

		bridge.Wrap(r.guard("a"), func() {})()
		bridge.Wrap(r.guard("b"), func(context.Context) {})(ctx)
		testtool.Want(t, "error", bridge.Wrap(r.guard("c"), func() error { return fs.ErrClosed })(), fs.ErrClosed)
		testtool.Want(t, "error", bridge.Wrap(r.guard("d"), nothing)(ctx), nil)
		testtool.Want(t, "panic", panicOf(func() { bridge.Wrap(r.guard("e"), func(int) { panic("boom") })(1) }), "boom")
		var got []string
		for name := range strings.SplitSeq("abcde", "") {
			s := r.one(t, name)
			got = append(got, fmt.Sprint(s.Parent().IsValid(), s.Status().Code))
		}
		testtool.Want(t, "parents and statuses", got, []string{"false Unset", "true Unset", "false Error", "true Unset", "false Error"})
	})
}

func TestWrapMistakesPanicAtAnyLevel(t *testing.T) {
	g := bridge.NewGuard("g")
	for level := range 2 {
		testtool.SetLevel(t, level)
		for says, mistake := range map[string]func(){
			"not a function":      func() { bridge.Wrap(g, 5) },
			"fn is nil":           func() { bridge.WrapCall[int, int](g, nil) },
			"nil guard":           func() { bridge.Wrap(nil, func() {}) },
			"name is a string":    func() { bridge.WrapNamed(g, "name", func() {}) },
			"func(string) string": func() { bridge.WrapNamed(g, func(string) string { return "" }, func(int) {}) },
			"func(int) int":       func() { bridge.WrapNamed(g, func(int) int { return 0 }, func(int) {}) },
			"func() string":       func() { bridge.WrapNamed(g, func() string { return "" }, func(int) {}) },
		} {
			if got := fmt.Sprint(panicOf(mistake)); !strings.Contains(got, says) {
				t.Errorf("at level %d the panic is %q, want it to say %q", level, got, says)
			}
		}
	}
}
