package engine

import (
	"errors"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// The two ordinary reasons for a tool's absence. Neither is warned about.
var (
	ErrNotBuilt    = libc.ErrNotBuilt
	ErrNotAttached = libc.ErrNotAttached
)

// Tool is one kind of native tool, attached or not.
type Tool struct {
	Name string

	engine *Engine
	slot   Slot
	loader func(Slot) (Native, error) // nil once it has run
	native Native
	err    error
	plain  listeners // of the ranges of its plain API
}

// Register adds a kind of tool. load runs once, at the engine's next use.
func (e *Engine) Register(name string, load func(Slot) (Native, error)) *Tool {
	t := &Tool{Name: name, engine: e, loader: load}
	t.plain = listeners{engine: e, tools: []*Tool{t}, plain: t}
	e.change(func() {
		if len(e.tools) == osthread.MaxTools {
			panic("engine: more kinds of tool than osthread.MaxTools")
		}
		t.slot, e.tools = Slot(len(e.tools)), append(e.tools, t)
	})
	return t
}

// Err returns why the tool is not attached, or nil.
func (t *Tool) Err() error {
	t.engine.current()
	return t.err
}

// Native returns the tool's sink, or nil if it takes no calls.
func (t *Tool) Native() Native {
	if len(t.engine.current().tools) == 0 {
		return nil
	}
	return t.native
}

func (t *Tool) load() {
	if t.loader == nil {
		return
	}
	if native, err := t.loader(t.slot); err != nil {
		t.err = err
	} else {
		t.native = native
	}
	t.loader = nil
	if t.err != nil && !errors.Is(t.err, ErrNotBuilt) && !errors.Is(t.err, ErrNotAttached) {
		diag.Warnf("%w; going on without %s ranges", t.err, t.Name)
	}
}
