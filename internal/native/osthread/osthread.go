// Package osthread keeps, for each OS thread, the pops that it still owes the
// native tools. The list lives in C memory so that a thread can pay them as it
// dies, which is what happens when a pinned goroutine exits.
package osthread

const (
	// MaxDepth is how many ranges can be pushed on one thread.
	MaxDepth = 128
	// MaxTools is how many tools one range can be pushed to.
	MaxTools = 4
)

// Undo is a C call, Func(Arg), that pops one range from one tool.
// The zero Undo means that nothing is owed.
type Undo struct{ Func, Arg uintptr }

// Record is one thread's list. It has the layout of struct rb_thread. Only
// that thread may touch it, except through [Record.Dead].
type Record struct {
	Depth int32
	dead  uint32
	Undos [MaxDepth][MaxTools]Undo
}
