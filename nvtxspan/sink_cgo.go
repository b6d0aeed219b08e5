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
	"time"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	_ "github.com/rangebridge/rangebridge/internal/native/abi" // for the header that client.h includes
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

	spanIDOnly diag.Once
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
	h := s.emit(C.RB_NVTX_PUSH, e, nil)
	if h.Scope == 0 {
		return osthread.Undo{}
	}
	return osthread.Undo{Func: s.pop, Arg: h.Scope}
}

func (*sink) Pop(u osthread.Undo) { u.Run() }

func (s *sink) Start(e *engine.Event) engine.Handle {
	return s.emit(C.RB_NVTX_START, e, nil)
}

func (*sink) End(h engine.Handle) {
	if h.Scope != 0 {
		C.rb_nvtx_end(C.uintptr_t(h.Scope), C.uint64_t(h.ID))
	}
}

func (s *sink) Mark(m *engine.Mark) { s.emit(C.RB_NVTX_MARK, &m.Event, &m.Link) }

func (s *sink) Count(c *engine.Counter, value int64) {
	C.rb_nvtx_count(C.uintptr_t(c.Handle(s.slot, s, newCounter)), C.int64_t(value))
}

func (*sink) NameThread(name string) { C.rb_nvtx_name_thread(chars(name), C.size_t(len(name))) }

// OpenWindow uses start and end, since a window may close on any goroutine.
func (s *sink) OpenWindow(trigger *engine.Event) func() {
	h := s.emit(C.RB_NVTX_START, trigger, nil)
	return func() { s.End(h) }
}

// Flush sends last between two waits. The first may use only half of the time,
// since it is the mark that makes Nsight write out what came before.
func (s *sink) Flush(ctx context.Context, last *engine.Mark) {
	first := ctx
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		first, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	settle(first, ownThreads(), pollInterval)
	s.emit(C.RB_NVTX_MARK, &last.Event, nil)
	settle(ctx, ownThreads(), pollInterval)
	libc.FlushWithin(ctx)
}

// emit makes one call to the tool. It returns the zero Handle if the tool has no such call.
func (s *sink) emit(call C.int, e *engine.Event, link *payload.IDs) engine.Handle {
	domain, name := e.Label.Handles(s.slot, s)
	var ids payload.Record
	// Field by field, as a literal would be built and then copied.
	var event C.struct_rb_nvtx_event
	event.slot, event.color, event.category = call, C.uint32_t(e.Site.Color), C.uint32_t(e.Site.Category)
	event.domain, event.name, event.text_length = C.uintptr_t(domain), C.uintptr_t(name), C.size_t(len(e.Label.Text))
	event.fields, event.span_id = C.size_t(ids.Fill(&e.IDs, link)), C.uint64_t(binary.BigEndian.Uint64(e.IDs.Span[:]))
	outcome := C.rb_nvtx_emit(&event, chars(e.Label.Text), (*C.char)(unsafe.Pointer(&ids)))
	if !outcome.sent {
		return engine.Handle{}
	}
	if outcome.span_id_only {
		s.spanIDOnly.Warnf("the NVTX tool does not take our ids payload, so it records only span ids, and no trace " +
			"ids; the oldest Nsight Systems that records both is 2024.6.2")
	}
	return engine.Handle{Scope: domain, ID: uint64(outcome.id)}
}

func chars(s string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(s))) }
