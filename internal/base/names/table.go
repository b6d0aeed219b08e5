package names

import (
	"sync"
	"sync/atomic"
)

// Table is a map that only grows, up to Cap entries. Reading takes no lock,
// and neither does adding once it is full.
type Table[K comparable, V any] struct {
	Cap int

	entries sync.Map
	size    atomic.Int64
	adding  sync.Mutex
}

// Get returns the value stored under key.
func (t *Table[K, V]) Get(key K) (V, bool) {
	stored, _ := t.entries.Load(key)
	v, ok := stored.(V)
	return v, ok
}

// Add returns the value under key, calling create at most once to make it.
// It reports false if the key is new and the table is full.
func (t *Table[K, V]) Add(key K, create func() V) (V, bool) {
	if t.Full() {
		return t.Get(key)
	}
	t.adding.Lock()
	defer t.adding.Unlock()
	if v, ok := t.Get(key); ok || t.Full() {
		return v, ok
	}
	v := create()
	t.entries.Store(key, v)
	t.size.Add(1)
	return v, true
}

// Full reports whether the table has reached its cap.
func (t *Table[K, V]) Full() bool { return t.size.Load() >= int64(t.Cap) }
