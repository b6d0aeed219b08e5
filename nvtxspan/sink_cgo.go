//go:build cgo && linux && (amd64 || arm64)

package nvtxspan

/*
#cgo LDFLAGS: -ldl
#include "client.h"
*/
import "C"

import (
	"context"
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

// These stop compiling if the C side falls behind.
var (
	_ [C.RB_NVTX_MAX_TEXT]byte     = [names.MaxBytes]byte{}
	_ [C.RB_IDS_VERSION]byte       = [payload.Version]byte{}
	_ [C.sizeof_struct_rb_ids]byte = [unsafe.Sizeof(payload.IDs{})]byte{}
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
	return &sink{slot: slot, pop: uintptr(C.rb_nvtx_pop)}, nil
}

func (*sink) NewDomain(name string) uintptr {
	return uintptr(C.rb_nvtx_new_domain(chars(name), C.size_t(len(name))))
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
	outcome := C.rb_nvtx_emit(call, C.uintptr_t(domain), C.uintptr_t(name), chars(e.Label.Text), C.size_t(len(e.Label.Text)),
		C.uint32_t(e.Site.Color), C.uint32_t(e.Site.Category), cIDs(&e.IDs), cIDs(link), C.bool(e.Sendable))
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

func cIDs(ids *payload.IDs) *C.struct_rb_ids { return (*C.struct_rb_ids)(unsafe.Pointer(ids)) }
