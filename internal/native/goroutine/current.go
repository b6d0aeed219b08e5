//go:build gc && (amd64 || arm64)

package goroutine

// Current returns the ID of the calling goroutine.
func Current() ID

// wordOrID returns the word at that offset in the calling goroutine's record, or for 0 its ID.
func wordOrID(offset uintptr) Serial

// handleWith returns the calling goroutine's Handle, given the offset of its serial. For 0 it has only the ID.
func handleWith(serialOffset uintptr) Handle

// load reads an aligned word that the runtime owns, in order with other loads and unseen by any sanitizer.
func load(address uintptr) uint64
