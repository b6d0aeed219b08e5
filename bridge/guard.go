package bridge

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/sampler"
)

// Guard is a name and a level. Make one with [NewGuard], usually as a package
// variable; any number of goroutines may use it at once.
type Guard struct {
	level    int
	site     engine.Site
	domain   string
	provider trace.TracerProvider

	label   atomic.Pointer[engine.Label] // nil until somebody listens
	sources sourceCache
	badName diag.Once
}

// NewGuard returns a guard of level 1, unless an option says otherwise. An empty name
// is replaced, one over 1 KiB is cut, and invalid UTF-8 is repaired.
func NewGuard(name string, opts ...GuardOption) *Guard {
	g := &Guard{level: 1, site: engine.Site{Name: strings.Clone(names.Clean(name)), Pin: true}, domain: engine.OwnDomain}
	for _, opt := range opts {
		if opt != nil {
			opt.applyGuard(g)
		}
	}
	return g
}

// Enabled reports whether the guard's level is on.
func (g *Guard) Enabled() bool { return sampler.Enabled(g.level) }

// Start begins a range. End the span on this goroutine, after any range begun
// inside it. If the level is off, Start returns ctx as it came and a span that
// does nothing.
func (g *Guard) Start(ctx context.Context, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	return g.ifEnabled(ctx, opts, (*Guard).start)
}

type starter func(*Guard, context.Context, string, []trace.SpanStartOption) (context.Context, trace.Span)

// ifEnabled takes start as a parameter because the compiler prices a call to one
// so much lower that Start can be inlined, and a guard that is off makes no call.
func (g *Guard) ifEnabled(ctx context.Context, opts []trace.SpanStartOption, start starter) (context.Context, trace.Span) {
	if g.Enabled() {
		return start(g, ctx, g.site.Name, opts)
	}
	return ctx, inert
}

// StartNamed is [Guard.Start] with a name made for this range. name runs only if
// the level is on. Tools keep each distinct name for good, so leave ids out of it.
func (g *Guard) StartNamed(ctx context.Context, name func() string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	if !g.Enabled() {
		return ctx, inert
	}
	return g.start(ctx, g.format(name), opts)
}

// Do runs fn inside a range, and returns its error, which also sets the span's
// status. A panic closes the range and goes on.
func (g *Guard) Do(ctx context.Context, fn func(context.Context) error, opts ...trace.SpanStartOption) error {
	if !g.Enabled() {
		return fn(ctx)
	}
	return g.run(ctx, g.site.Name, fn, opts)
}

func (g *Guard) run(ctx context.Context, name string, fn func(context.Context) error, opts []trace.SpanStartOption) error {
	ctx, span := g.start(ctx, name, opts)
	defer span.End()
	returned := false
	defer func() {
		if !returned {
			span.SetStatus(codes.Error, "panicked, or its goroutine exited")
		}
	}()
	err := fn(ctx)
	returned = true
	if err != nil && span.IsRecording() {
		fail(span, err)
	}
	return err
}

func (g *Guard) start(ctx context.Context, name string, opts []trace.SpanStartOption) (context.Context, trace.Span) {
	return g.startServing(ctx, name, opts, nil)
}

// startServing takes the contexts of the requests that a batch serves, or nil.
func (g *Guard) startServing(ctx context.Context, name string, opts []trace.SpanStartOption, members []context.Context) (context.Context, trace.Span) {
	ctx = orBackground(ctx)
	parent := trace.SpanFromContext(ctx)
	src := g.sources.get(g.providerFor(parent), g.domain)
	// A window may have closed since the level was checked, and put the span level back.
	wanted, fine := engine.Default.Wants(&g.site), g.level > sampler.SpanLevel() || !g.Enabled()
	if !wanted && !fine && src.transparent() {
		return src.sdk.Start(ctx, name, opts...)
	}
	var args startArgs
	args.name, args.opts, args.site, args.owner, args.members = name, opts, &g.site, src.owner(), members
	if wanted {
		args.label = g.ownLabel()
		if name != g.site.Name {
			args.label = engine.Default.Label(args.label.Domain, name)
		}
	}
	switch {
	case !fine:
		return src.start(ctx, parent, &args, nil)
	case g.isWindowOnly():
		return startWindowOnly(ctx, parent, &args)
	default:
		return src.startFine(ctx, parent, &args)
	}
}

func (g *Guard) ownLabel() *engine.Label {
	if own := g.label.Load(); own != nil {
		return own
	}
	return g.registerLabel()
}

func (g *Guard) registerLabel() *engine.Label {
	own := engine.Default.FixedLabel(engine.Default.Domain(g.domain), g.site.Name)
	g.label.Store(own)
	return own
}

// format runs a name formatter, and survives its panic. A formatter runs only while its level is on, so
// turning a level on must not crash the program.
func (g *Guard) format(name func() string) (text string) {
	defer func() {
		if p := recover(); p != nil {
			g.badName.Warnf("the name formatter of guard %q panicked, so the guard's own name is used: %q",
				g.site.Name, fmt.Sprint(p))
			text = g.site.Name
		}
	}()
	if name == nil {
		return g.site.Name
	}
	return names.Clean(name())
}

func fail(span trace.Span, err error) {
	text, ok := errorText(err)
	if ok {
		span.RecordError(err)
	}
	span.SetStatus(codes.Error, text)
}

// errorText survives a nil pointer inside err, which its caller may never print.
func errorText(err error) (text string, ok bool) {
	defer func() {
		if !ok {
			_ = recover()
			text = fmt.Sprintf("%T", err)
		}
	}()
	return err.Error(), true
}
