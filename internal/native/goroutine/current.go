//go:build gc && (amd64 || arm64)

package goroutine

// Current returns the ID of the calling goroutine.
func Current() ID
