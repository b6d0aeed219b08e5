// Package coro tells whether a program can use iter.Pull.
//
// The runtime aborts if a goroutine's thread lock differs between creating
// such an iterator and resuming it, so such programs must not be pinned. The
// linker drops functions that nothing reaches, so the names of those that it
// kept give the answer.
package coro

import (
	"iter"
	"reflect"
	"runtime"
	"sync"
)

// Risk is why pinning could abort a program.
type Risk int

const (
	// None says that the program cannot reach iter.Pull.
	None Risk = iota
	// Pull says that the program links iter.Pull or iter.Pull2.
	Pull
	// Plugins says that the program can load Go code that it does not hold yet.
	Plugins
	// Unknown says that the program's functions could not be listed.
	Unknown
)

// The functions that give each risk away.
const (
	pullFunction   = "runtime.coroswitch"
	pluginFunction = "plugin.lastmoduleinit"
	// mainFunction is in every program. A list without it is not to be trusted.
	mainFunction = "runtime.main"
)

// Assess returns the risk of a program that has these functions, in any order.
func Assess(functions iter.Seq[string]) Risk {
	var plugins, trusted bool
	for name := range functions {
		switch name {
		case pullFunction:
			return Pull
		case pluginFunction:
			plugins = true
		case mainFunction:
			trusted = true
		}
	}
	switch {
	case plugins:
		return Plugins
	case trusted:
		return None
	default:
		return Unknown
	}
}

var ownRisk = sync.OnceValue(func() Risk {
	// In a plugin this is the host's function, so the host is what is assessed.
	return Assess(functionsAround(reflect.ValueOf(runtime.Gosched).Pointer()))
})

// Linked reports whether pinning is not known to be safe in this program. The
// first call reads the name of every function.
func Linked() bool { return ownRisk() != None }

// Why returns a clause that says why [Linked] is true, or "" if it is false.
func Why() string {
	return [...]string{
		None:    "",
		Pull:    "this program links iter.Pull",
		Plugins: "this program can load plugins, which may use iter.Pull",
		Unknown: "this program's functions cannot be listed, and may include iter.Pull",
	}[ownRisk()]
}

const (
	// stride is the step of the search for the end of the code.
	stride = 4 << 10
	// maxGap is the longest stretch without Go code that is searched across. The
	// linker splits a very large program into sections, with stubs between them.
	maxGap = 1 << 20
	// minFunction is the least distance between two functions on the native platforms.
	minFunction = 16
)

// functionsAround yields the name of every function in the executable or library
// that holds the address anchor. It reads the runtime's own table, which stripping
// leaves in place, and assumes nothing about the order of the functions.
func functionsAround(anchor uintptr) iter.Seq[string] {
	return func(yield func(string) bool) {
		last := anchor
		for pc := anchor; pc-last < maxGap; pc += stride {
			if runtime.FuncForPC(pc) != nil {
				last = pc
			}
		}
		// The walk goes down, since a function tells where it begins and not where it ends.
		lowest := last + stride
		for pc := lowest; lowest-pc < maxGap && pc >= minFunction; pc -= minFunction {
			inner := runtime.FuncForPC(pc)
			if inner == nil {
				continue
			}
			// inner may be a function that was inlined at pc.
			lowest = min(pc, inner.Entry())
			pc = lowest
			if !yield(runtime.FuncForPC(pc).Name()) {
				return
			}
		}
	}
}
