// Package coro tells whether a program can use iter.Pull.
//
// The runtime aborts if a goroutine's thread lock differs between creating
// such an iterator and resuming it, so such programs must not be pinned. The
// linker drops functions that nothing reaches, so the names of those that it
// kept give the answer, on a Go whose runtime is known to work that way.
package coro

import (
	"go/version"
	"iter"
	"reflect"
	"runtime"
	"strings"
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
	// NewRuntime says that the program's Go is not [Recognised], so its names prove nothing.
	NewRuntime
)

// newestGo is the last release on which "make test-newest" has checked the names below.
const newestGo = "go1.27"

// Recognised reports whether [Assess] is known to be right for a version of Go,
// given as runtime.Version gives it.
func Recognised(goVersion string) bool {
	release, _, _ := strings.Cut(goVersion, " ") // experiments follow
	return version.IsValid(release) && version.Compare(version.Lang(release), newestGo) <= 0
}

// The functions that give each risk away.
const (
	pullFunction = "runtime.coroswitch"
	// pullPrefix is public, and so outlasts a new name in the runtime.
	pullPrefix     = "iter.Pull"
	pluginFunction = "plugin.lastmoduleinit"
	// mainFunction is in every program. A list without it is not to be trusted.
	mainFunction = "runtime.main"
)

// Assess returns the risk of a program that has these functions, in any order.
func Assess(functions iter.Seq[string]) Risk {
	var plugins, trusted bool
	for name := range functions {
		switch {
		case name == pullFunction || strings.HasPrefix(name, pullPrefix):
			return Pull
		case name == pluginFunction:
			plugins = true
		case name == mainFunction:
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
	if !Recognised(runtime.Version()) {
		return NewRuntime
	}
	// In a plugin this is the host's function, so the host is what is assessed.
	return Assess(functionsAround(reflect.ValueOf(runtime.Gosched).Pointer()))
})

// Linked reports whether pinning is not known to be safe in this program. The
// first call reads the name of every function.
func Linked() bool { return ownRisk() != None }

// Why returns a clause that says why [Linked] is true, or "" if it is false.
func Why() string {
	return [...]string{
		None:       "",
		Pull:       "this program links iter.Pull",
		Plugins:    "this program can load plugins, which may use iter.Pull",
		Unknown:    "this program's functions cannot be listed, and may include iter.Pull",
		NewRuntime: "this rangebridge cannot tell whether a program built with " + runtime.Version() + " links iter.Pull",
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
