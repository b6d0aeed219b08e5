//go:build cgo && linux && (amd64 || arm64)

package libc

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

// The first object is the program, and any answer but 0 ends the walk there.
static int find_interpreter(struct dl_phdr_info *object, size_t size, void *unused) {
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_INTERP)
			return 1;
	return -1;
}

static int is_static(void) { return dl_iterate_phdr(find_interpreter, NULL) != 1; }
*/
import "C"

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"
)

// Library is a loaded shared object. It is never unloaded: tools keep threads
// and exit handlers.
type Library struct{ handle unsafe.Pointer }

// ErrStatic is why a static program loads nothing. Its dlopen would bring in a second C
// library, and crash in the first object that uses it.
var ErrStatic = errors.New("this program is statically linked; build it without -extldflags=-static")

var isStatic = sync.OnceValue(func() bool { return C.is_static() != 0 })

// Open loads a shared object, or fails with [ErrStatic].
func Open(path string) (Library, error) { return open(path, C.RTLD_LAZY) }

// Loaded returns a shared object only if the process has loaded it already.
func Loaded(name string) (Library, error) { return open(name, C.RTLD_LAZY|C.RTLD_NOLOAD) }

func open(path string, flags C.int) (Library, error) {
	if isStatic() {
		return Library{}, ErrStatic
	}
	cpath := C.CString(path)
	defer C.free(unsafe.Pointer(cpath))
	// dlerror's message belongs to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle := C.dlopen(cpath, flags)
	if handle == nil {
		return Library{}, errors.New(C.GoString(C.dlerror()))
	}
	return Library{handle}, nil
}

// Handle returns what dlopen returned.
func (l Library) Handle() unsafe.Pointer { return l.handle }

// Flush writes out every C stdio buffer, which Go's exit would drop.
func Flush() { C.fflush(nil) }
