//go:build cgo && linux && (amd64 || arm64)

package libc

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// Library is a loaded shared object. It is never unloaded: tools keep threads
// and exit handlers.
type Library struct{ handle unsafe.Pointer }

// Open loads a shared object.
func Open(path string) (Library, error) { return open(path, C.RTLD_LAZY) }

// Loaded returns a shared object only if the process has loaded it already.
func Loaded(name string) (Library, bool) {
	lib, err := open(name, C.RTLD_LAZY|C.RTLD_NOLOAD)
	return lib, err == nil
}

func open(path string, flags C.int) (Library, error) {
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
