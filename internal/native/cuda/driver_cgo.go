//go:build cgo && linux && (amd64 || arm64)

package cuda

/*
#cgo LDFLAGS: -ldl
#include "driver.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/libc"
)

var (
	errNotLoaded = errors.New("the program has not loaded the CUDA driver")
	errNoContext = errors.New("the program has no CUDA context")

	binding sync.Mutex
	bound   atomic.Bool
)

// bind finds the driver's functions. After a failure it tries again, since
// a program may load the driver late.
func bind() error {
	if bound.Load() {
		return nil
	}
	binding.Lock()
	defer binding.Unlock()
	if bound.Load() {
		return nil
	}
	lib, err := libc.Loaded("libcuda.so.1")
	if errors.Is(err, libc.ErrStatic) {
		return err
	}
	if err != nil {
		return errNotLoaded
	}
	if missing := C.rb_cuda_bind(lib.Handle()); missing != nil {
		return fmt.Errorf("the CUDA driver lacks %s; CUDA 11 or later is needed", C.GoString(missing))
	}
	bound.Store(true)
	return nil
}

func check(result C.int) error {
	switch result {
	case 0:
		return nil
	case C.RB_CU_NOT_READY:
		return errNotReady
	case C.RB_CU_CAPTURING:
		return errors.New("the stream is capturing a graph")
	case C.RB_CU_BLOCKED_BY_CAPTURE:
		return errors.New("the stream waits on one that is capturing a graph")
	default:
		return fmt.Errorf("CUDA error %d", int(result))
	}
}

// ContextOf returns the context of a stream. For a default stream that is the
// thread's, or else the first active primary context.
func ContextOf(stream uintptr) (Context, error) {
	if err := bind(); err != nil {
		return 0, err
	}
	if c := C.rb_cuda_context(C.uintptr_t(stream)); c != 0 {
		return Context(c), nil
	}
	return 0, errNoContext
}

// Profile starts or stops a profiler that waits for cudaProfilerStart.
func (c Context) Profile(on bool) error { return check(C.rb_cuda_profile(C.uintptr_t(c), C.bool(on))) }

func (c Context) record(stream uintptr) (event, error) {
	var e C.uintptr_t
	err := check(C.rb_cuda_record(C.uintptr_t(c), C.uintptr_t(stream), &e))
	return event(e), err
}

func (c Context) recordAlone() (event, error) {
	var e C.uintptr_t
	err := check(C.rb_cuda_record_alone(C.uintptr_t(c), &e))
	return event(e), err
}

func (c Context) query(e event) error { return check(C.rb_cuda_query(C.uintptr_t(c), C.uintptr_t(e))) }

func (c Context) elapsed(from, to event) (time.Duration, error) {
	var ms C.float
	err := check(C.rb_cuda_elapsed(C.uintptr_t(c), C.uintptr_t(from), C.uintptr_t(to), &ms))
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (c Context) destroy(e event) {
	if e != 0 {
		C.rb_cuda_destroy(C.uintptr_t(c), C.uintptr_t(e))
	}
}
