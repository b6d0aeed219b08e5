// Package windowlevel says which levels are on only because a profiler window raised the event level.
package windowlevel

import "sync/atomic"

type levels struct{ usual, raised int }

var current atomic.Pointer[levels]

// Note records that a window is about to change the event level. Call forget after putting the level back.
func Note(usual, raised int) (forget func()) {
	current.Store(&levels{usual, raised})
	return func() { current.Store(nil) }
}

// Covers reports whether level is on only for a window. An event level that the program has set since is its own.
func Covers(level, eventLevel int) bool {
	l := current.Load()
	return l != nil && level > l.usual && eventLevel == l.raised
}
