//go:build !(cgo && linux && (amd64 || arm64))

package osthread

// Self is 0: this build cannot tell threads apart, and has no tool to do it for.
func Self() uintptr { return 0 }

// IsMain is false in this build.
func IsMain() bool { return false }

// Watch returns nil in this build, so nothing is ever pinned.
func Watch() *Record { return nil }

// Dead reports whether the thread has exited.
func (r *Record) Dead() bool { return r.dead != 0 }

// Free does nothing in this build.
func (*Record) Free() {}

// Deaths is 0 in this build.
func Deaths() uint32 { return 0 }

// Run does nothing in this build.
func (Undo) Run() {}

// Silence does nothing in this build.
func Silence() {}
