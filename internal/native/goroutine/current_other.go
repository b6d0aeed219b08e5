//go:build !(gc && (amd64 || arm64))

package goroutine

// Current returns [Unknown] on this platform.
func Current() ID { return Unknown }

func wordOrID(uintptr) Serial { return Serial(Unknown) }

func handleWith(uintptr) Handle { return 0 }

func load(uintptr) uint64 { return 0 }
