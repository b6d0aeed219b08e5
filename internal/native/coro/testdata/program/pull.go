//go:build pull

package main

import (
	"iter"
	"maps"
)

func init() {
	_, stop := iter.Pull2(maps.All(map[int]int{}))
	stop()
}
