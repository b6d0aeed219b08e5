// Package engine hands each range to the tools and observers that are listening.
//
// A tool is native, and keeps one stack of ranges for each OS thread, while
// goroutines move between threads. So a guarded range pins its goroutine and is
// pushed and popped. Where that is not possible or not wanted, it is started and
// ended by handle, as ordinary spans are: a loose range.
//
// An [Observer] is Go code, and needs no pin. The engine stamps a range's times and
// finds its parent once, for all of them.
package engine
