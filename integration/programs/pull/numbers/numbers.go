// Package numbers stands for a dependency that brings iter.Pull in.
package numbers

import "iter"

// Pull is small enough to be inlined into its caller.
func Pull(seq iter.Seq[int]) (next func() (int, bool), stop func()) { return iter.Pull(seq) }

// Count yields 1, 2, 3 and so on.
//
//go:noinline
func Count(yield func(int) bool) {
	for n := 1; yield(n); n++ {
		continue
	}
}
