//go:build cgo && linux && (amd64 || arm64)

package nvtxspan

/*
#cgo LDFLAGS: -ldl
#cgo noescape rb_nvtx_emit
#cgo nocallback rb_nvtx_emit
#include "client.h"
*/
import "C"

import (
	"context"
	"encoding/binary"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

const built = true

// These stop compiling if the C buffers fall behind.
var (
	_ [C.RB_NVTX_MAX_TEXT]byte   = [names.MaxBytes]byte{}
	_ [C.RB_NVTX_MAX_FIELDS]byte = [len(payload.Fields)]byte{}
)

type sink struct {
	slot engine.Slot
	pop  uintptr // the address of rb_nvtx_pop
}

func load(slot engine.Slot) (engine.Native, error) {
	err := libc.LoadTool(EnvVar, ErrNotAttached, func(library unsafe.Pointer) string {
		return C.GoString(C.rb_nvtx_load(library))
	})
	if err != nil {
		return nil, err
	}
	for _, f := range payload.Fields {
		// The name is never freed: every later schema refers to it.
		C.rb_nvtx_add_field(C.CString(f.Key), C.size_t(f.Offset), C.size_t(f.Size))
	}
	return &sink{slot: slot, pop: uintptr(C.rb_nvtx_pop)}, nil
}

func (*sink) NewDomain(name string) uintptr {
	return uintptr(C.rb_nvtx_new_domain(chars(name), C.size_t(len(name)), payload.RangeFields))
}

func (*sink) NewName(domain uintptr, text string) uintptr {
	return uintptr(C.rb_nvtx_new_name(C.uintptr_t(domain), chars(text), C.size_t(len(text))))
}

func newCounter(domain uintptr, name string) uintptr {
	return uintptr(C.rb_nvtx_new_counter(C.uintptr_t(domain), chars(name), C.size_t(len(name))))
}

func (s *sink) Push(e *engine.Event) osthread.Undo {
	return osthread.Undo{Func: s.pop, Arg: s.emit(C.RB_NVTX_PUSH, e, nil).Scope}
}

func (*sink) Pop(u osthread.Undo) { u.Run() }

func (s *sink) Start(_ context.Context, e *engine.Event) engine.Handle {
	return s.emit(C.RB_NVTX_START, e, nil)
}

func (*sink) End(h engine.Handle) { C.rb_nvtx_end(C.uintptr_t(h.Scope), C.uint64_t(h.ID)) }

func (s *sink) Mark(_ context.Context, m *engine.Mark) { s.emit(C.RB_NVTX_MARK, &m.Event, &m.Link) }

func (s *sink) Count(c *engine.Counter, value int64) {
	C.rb_nvtx_count(C.uintptr_t(c.Handle(s.slot, s, newCounter)), C.int64_t(value))
}

func (*sink) NameThread(name string) { C.rb_nvtx_name_thread(chars(name), C.size_t(len(name))) }

// OpenWindow uses start and end, since a window may close on any goroutine.
func (s *sink) OpenWindow(trigger *engine.Event) func() {
	h := s.emit(C.RB_NVTX_START, trigger, nil)
	return func() { s.End(h) }
}

func (s *sink) Flush(ctx context.Context, last *engine.Mark) {
	settle(ctx)
	s.emit(C.RB_NVTX_MARK, &last.Event, nil)
	settle(ctx)
	libc.Flush()
}

func (s *sink) emit(call C.int, e *engine.Event, link *payload.IDs) engine.Handle {
	domain, name := e.Label.Handles(s.slot, s)
	var ids payload.Record
	event := C.struct_rb_nvtx_event{
		slot:        call,
		color:       C.uint32_t(e.Site.Color),
		category:    C.uint32_t(e.Site.Category),
		domain:      C.uintptr_t(domain),
		name:        C.uintptr_t(name),
		text_length: C.size_t(len(e.Label.Text)),
		fields:      C.size_t(ids.Fill(&e.IDs, link)),
		span_id:     C.uint64_t(binary.BigEndian.Uint64(e.IDs.Span[:])),
	}
	id := C.rb_nvtx_emit(&event, chars(e.Label.Text), (*C.char)(unsafe.Pointer(&ids)))
	return engine.Handle{Scope: domain, ID: uint64(id)}
}

func chars(s string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(s))) }
