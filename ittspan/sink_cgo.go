//go:build cgo && linux && (amd64 || arm64)

package ittspan

/*
#cgo LDFLAGS: -ldl -pthread
#cgo noescape rb_itt_begin
#cgo nocallback rb_itt_begin
#cgo noescape rb_itt_begin_overlapped
#cgo nocallback rb_itt_begin_overlapped
#cgo noescape rb_itt_mark
#cgo nocallback rb_itt_mark
#include "client.h"
*/
import "C"

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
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

// This stops compiling if the C buffers fall behind.
var _ [C.RB_ITT_MAX_METADATA]byte = [payload.MaxText]byte{}

type sink struct {
	slot    engine.Slot
	overlap C.enum_rb_itt_overlap
	courier *courier
	// One moment on Go's clock and on ours, so that a stamp needs no cgo call.
	loadedAt   time.Time
	loadedAtNs uint64

	noOverlap, flushLate diag.Once
}

func load(slot engine.Slot) (engine.Native, error) {
	// "rangebridge run" gets every range through NVTX, and would discard these. So it is attached, but has no sink.
	if shim := os.Getenv("RANGEBRIDGE_SHIM"); shim != "" && shim == os.Getenv(EnvVar) {
		return nil, nil
	}
	err := libc.LoadTool(EnvVar, ErrNotAttached, func(library unsafe.Pointer) string {
		return C.GoString(C.rb_itt_load(library, groups(os.Getenv("INTEL_ITTNOTIFY_GROUPS"))))
	})
	if err != nil {
		return nil, err
	}
	s := &sink{slot: slot, overlap: C.rb_itt_prepare()}
	s.courier = newCourier(s, s.overlap == C.RB_ITT_OVERLAP_NOW)
	s.syncClocks()
	return s, nil
}

// groups returns the mask for a list of group names. As in Intel's client, counters are always on.
func groups(list string) C.int {
	known := map[string]C.int{
		"all": C.RB_ITT_GROUP_ALL, "control": C.RB_ITT_GROUP_CONTROL,
		"thread": C.RB_ITT_GROUP_THREAD, "structure": C.RB_ITT_GROUP_STRUCTURE,
	}
	mask := C.int(C.RB_ITT_GROUP_COUNTER)
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",; ", r) }) {
		mask |= known[name]
	}
	return mask
}

// syncClocks reads both clocks at one moment. It keeps the closest of a few readings,
// as any one may be preempted.
func (s *sink) syncClocks() {
	best := time.Hour
	for range 5 {
		before, ns := time.Now(), uint64(C.rb_itt_now_ns())
		if gap := time.Since(before); gap < best {
			best, s.loadedAt, s.loadedAtNs = gap, before, ns
		}
	}
}

// NewDomain gives the plain API the library's domain: ITT has no default one.
func (*sink) NewDomain(name string) uintptr {
	if name == "" {
		name = engine.OwnDomain
	}
	return uintptr(C.rb_itt_new_domain(terminated(name)))
}

func (*sink) NewName(_ uintptr, text string) uintptr {
	return uintptr(C.rb_itt_new_name(terminated(text)))
}

func newCounter(_ uintptr, name string) uintptr {
	return uintptr(C.rb_itt_new_counter(terminated(name), terminated(engine.OwnDomain)))
}

func (s *sink) Push(e *engine.Event) osthread.Undo {
	var task C.struct_rb_itt_task
	s.describe(&task, e, nil, rand.Uint64())
	undo := C.rb_itt_begin(&task)
	return osthread.Undo{Func: uintptr(unsafe.Pointer(undo.call)), Arg: uintptr(undo.argument)}
}

func (*sink) Pop(u osthread.Undo) { u.Run() }

func (s *sink) Start(e *engine.Event) engine.Handle {
	if s.overlap == C.RB_ITT_NO_OVERLAP {
		s.noOverlap.Warnf("the ITT collector has no overlapped tasks, so it gets only pinned ranges, and not %q",
			e.Label.Text)
		return engine.Handle{}
	}
	return engine.Handle{ID: s.courier.begin(e)}
}

func (s *sink) End(h engine.Handle) { s.courier.end(h.ID) }

func (s *sink) Mark(m *engine.Mark) {
	var task C.struct_rb_itt_task
	s.describe(&task, &m.Event, &m.Link, rand.Uint64())
	C.rb_itt_mark(&task)
}

func (s *sink) Count(c *engine.Counter, value int64) {
	C.rb_itt_count(C.uintptr_t(c.Handle(s.slot, s, newCounter)), C.int64_t(value))
}

func (*sink) NameThread(name string) { C.rb_itt_name_thread(terminated(name)) }

func (s *sink) OpenWindow(*engine.Event) func() {
	s.collect(true)
	return func() { s.collect(false) }
}

// collect resumes or pauses the collector. Queued tasks go first, so that a pause
// does not hide them.
func (s *sink) collect(on bool) {
	s.courier.catchUp()
	C.rb_itt_collect(C.bool(on))
}

func (s *sink) Flush(ctx context.Context, _ *engine.Mark) {
	if left := s.courier.flush(ctx); left > 0 {
		s.flushLate.Warnf("the ITT collector had not taken %d events when the flush ran out of time", left)
	}
	libc.FlushWithin(ctx)
}

func (s *sink) beginOverlapped(e *engine.Event, id uint64, at time.Time) (domain uintptr) {
	var task C.struct_rb_itt_task
	s.describe(&task, e, nil, id)
	if !C.rb_itt_begin_overlapped(&task, s.tick(at)) {
		return 0
	}
	return uintptr(task.domain)
}

// endOverlapped rounds up, so that no task is shorter than it ran.
func (s *sink) endOverlapped(domain uintptr, id uint64, at time.Time) {
	C.rb_itt_end_overlapped(C.uintptr_t(domain), C.uint64_t(id), s.tick(at)+1)
}

func (s *sink) tick(at time.Time) C.uint64_t {
	return C.uint64_t(s.loadedAtNs+uint64(at.Sub(s.loadedAt))) / C.RB_ITT_TICK_NS
}

func (s *sink) describe(task *C.struct_rb_itt_task, e *engine.Event, link *payload.IDs, id uint64) {
	domain, name := e.Label.Handles(s.slot, s)
	task.domain, task.name, task.id = C.uintptr_t(domain), C.uintptr_t(name), C.uint64_t(id)
	payload.AppendText(bytesOf(&task.ids)[:0], &e.IDs, link)
	if name == 0 {
		copy(bytesOf(&task.text), names.Prefix(e.Label.Text, payload.MaxText))
	}
}

// bytesOf leaves out the last byte, which stays NUL.
func bytesOf(buffer *[payload.MaxText + 1]C.char) []byte {
	return (*[payload.MaxText]byte)(unsafe.Pointer(buffer))[:]
}

func terminated(s string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00"))) }
