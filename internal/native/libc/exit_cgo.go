//go:build cgo && linux && (amd64 || arm64)

package libc

// #include <stdlib.h>
import "C"

// Exit ends the process through libc, so that exit handlers run.
func Exit(code int) { C.exit(C.int(code)) }
