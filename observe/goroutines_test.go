package observe

import (
	"testing"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestStacksTellGoroutinesApart(t *testing.T) {
	own := goroutineFromStack()
	testtool.Elsewhere(func() {
		if other := goroutineFromStack(); other == own || other == goroutine.Unknown {
			t.Errorf("two goroutines are %d and %d", own, other)
		}
	})
	testtool.Want(t, "a second look", goroutineFromStack(), own)
}

func TestAFullShardKeepsTheNewest(t *testing.T) {
	var shard tableShard[bool]
	for id := range goroutine.ID(2 * maxShardEntries) {
		shard.put(id, true)
		if !shard.entries[id] || len(shard.entries) > maxShardEntries {
			t.Fatalf("after %d there are %d entries", id, len(shard.entries))
		}
	}
}
