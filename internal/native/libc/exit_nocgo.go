//go:build !(cgo && linux && (amd64 || arm64))

package libc

import "os"

// Exit ends the process. This build has no exit handlers to run.
func Exit(code int) { os.Exit(code) }
