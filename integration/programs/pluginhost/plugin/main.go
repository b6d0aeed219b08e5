// Plugin is the only part of pluginhost that uses iter.Pull.
package main

import (
	"iter"
	"slices"
)

// Numbers pulls 1, 2 and 3.
func Numbers() (next func() (int, bool), stop func()) {
	return iter.Pull(slices.Values([]int{1, 2, 3}))
}

func main() {}
