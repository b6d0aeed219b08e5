package engine

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTurnstileAdmitsNoMoreThanItsLimit(t *testing.T) {
	var gate turnstile
	gate.init()
	var inside atomic.Int64
	var all sync.WaitGroup
	for range 200 {
		all.Add(1)
		go func() {
			defer all.Done()
			gate.enter()
			defer gate.leave()
			if n := inside.Add(1); n > gate.limit {
				t.Errorf("%d are inside, past the limit of %d", n, gate.limit)
			}
			time.Sleep(100 * time.Microsecond)
			inside.Add(-1)
		}()
	}
	all.Wait()
}

// BenchmarkTurnstile is the reason that it is not a buffered channel.
func BenchmarkTurnstile(b *testing.B) {
	var gate turnstile
	gate.init()
	channel := make(chan struct{}, gate.limit)
	for name, pass := range map[string]func(){
		"turnstile": func() { gate.enter(); gate.leave() },
		"channel":   func() { channel <- struct{}{}; <-channel },
	} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					pass()
				}
			})
		})
	}
}
