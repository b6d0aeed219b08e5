// Package coro tells whether a program can use iter.Pull.
//
// The runtime aborts if a goroutine's thread lock differs between creating
// such an iterator and resuming it, so such programs must not be pinned. The
// linker keeps [Symbol] only when iter.Pull or iter.Pull2 is reachable.
package coro

import (
	"reflect"
	"runtime"
	"strings"
)

// Symbol is the function whose presence gives iter.Pull away.
const Symbol = "runtime.coroswitch"

const (
	// step is the least alignment of a function on the native platforms.
	step = 16
	// reach bounds the walk; the runtime's code is under 1 MiB, race builds too.
	reach = 4 << 20
)

// Linked reports whether this binary links iter.Pull. It walks the runtime's
// own function table, which stripping leaves in place.
func Linked() bool {
	anchor := reflect.ValueOf(runtime.Gosched).Pointer()
	// The runtime is laid out in file order, and coro.go comes before proc.go.
	// Each turn jumps to the function before.
	for pc := anchor; anchor-pc < reach && pc > step; pc -= step {
		fn := runtime.FuncForPC(pc)
		if fn == nil {
			continue
		}
		pc = fn.Entry()
		if strings.HasPrefix(runtime.FuncForPC(pc).Name(), Symbol) {
			return true
		}
	}
	return false
}
