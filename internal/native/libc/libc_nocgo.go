//go:build !(cgo && linux && (amd64 || arm64))

package libc

// Flush does nothing: this build has no C buffers.
func Flush() {}
