//go:build cgo && linux && (amd64 || arm64)

// Package threadptr reads the register that points at the C library's record
// of the running thread. That tells threads apart in a nanosecond, where a cgo
// call takes forty. It stands alone because a cgo package cannot hold Go assembly.
package threadptr

// Get returns a value unique among live threads. A dead thread's is reused.
func Get() uintptr
