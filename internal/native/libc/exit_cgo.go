//go:build cgo && linux && (amd64 || arm64)

package libc

// #include "exit.h"
import "C"

import (
	"os"
	"time"
)

// toolVars name the libraries that tools put into a process. The CUDA driver loads the last.
var toolVars = []string{"NVTX_INJECTION64_PATH", "INTEL_LIBITTNOTIFY64", "CUDA_INJECTION64_PATH"}

// toolsAtStart is for a program that unsets a variable, to keep its tool from its children.
var toolsAtStart = toolPaths()

func toolPaths() (paths []string) {
	for _, name := range toolVars {
		if path := os.Getenv(name); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// Exit runs the exit handlers and destructors of the tools' libraries, flushes C's stdio,
// and ends the process with code. It runs those of no other library, since other threads
// may be inside it. Call it once.
//
// A fault on any thread leaves the status as it is. The thread is held, which can stop
// the Go runtime, so the process then ends after patience at the latest.
func Exit(code int, patience time.Duration) {
	for _, path := range append(toolPaths(), toolsAtStart...) {
		C.rb_exit_add_tool(C.CString(path))
	}
	C.rb_exit(C.int(code), C.int64_t(max(patience, 0)))
}
