//go:build !(cgo && linux && (amd64 || arm64))

package libc

import (
	"os"
	"time"
)

// Exit ends the process. This build has no tools whose exit handlers could run.
func Exit(code int, _ time.Duration) { os.Exit(code) }
