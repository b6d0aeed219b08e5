//go:build cgo && linux && (amd64 || arm64)

package ittspan

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// gatedCollector takes no task until its gate is closed.
type gatedCollector struct {
	gate         chan struct{}
	begins, ends int
}

func openCollector() *gatedCollector {
	g := &gatedCollector{gate: make(chan struct{})}
	close(g.gate)
	return g
}

func (g *gatedCollector) beginOverlapped(*engine.Event, uint64, time.Time) uintptr {
	if g.begins == 0 {
		<-g.gate
	}
	g.begins++
	return 1
}

func (g *gatedCollector) endOverlapped(uintptr, uint64, time.Time) { g.ends++ }

var someEvent = &engine.Event{Label: &engine.Label{Text: "task"}}

func TestNoCallerHangsOnAStuckCollector(t *testing.T) {
	for name, tc := range map[string]struct {
		synchronous bool
		taken       int
	}{"stamped": {false, 2}, "synchronous": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			collector := &gatedCollector{gate: make(chan struct{})}
			c, droppedBefore := newCourier(collector, tc.synchronous), diag.DroppedTasks.Load()
			c.patience = time.Millisecond
			c.end(c.begin(someEvent))
			c.catchUp()
			c.patience = time.Hour // nobody waits a second time
			c.end(c.begin(someEvent))
			c.catchUp()
			over, cancel := context.WithCancel(t.Context())
			cancel()
			testtool.Want(t, "the backlog", c.flush(over), int64(2*tc.taken))
			testtool.Want(t, "dropped tasks", diag.DroppedTasks.Load()-droppedBefore, uint64(2-tc.taken))

			close(collector.gate)
			c.flush(t.Context())
			c.end(c.begin(someEvent))
			testtool.Want(t, "the backlog afterwards", c.flush(t.Context()), 0)
			testtool.Want(t, "begins and ends", [2]int{collector.begins, collector.ends}, [2]int{tc.taken + 1, tc.taken + 1})
		})
	}
}

func TestASynchronousCallerNeverRunsAhead(t *testing.T) {
	collector := openCollector()
	c := newCourier(collector, true)
	c.patience = time.Hour
	for i := range 100 {
		id := c.begin(someEvent)
		testtool.Want(t, "begins", collector.begins, i+1)
		c.end(id)
		testtool.Want(t, "ends", collector.ends, i+1)
	}
	c.flush(t.Context())
}

func BenchmarkCourier(b *testing.B) {
	oneTask := func(c *courier) {
		for c.backlog.Load() > maxBacklog/4 {
			runtime.Gosched() // a dropped task would cost less
		}
		c.end(c.begin(someEvent))
	}
	b.Run("one", func(b *testing.B) {
		c := newCourier(openCollector(), false)
		defer c.catchUp()
		for b.Loop() {
			oneTask(c)
		}
	})
	b.Run("crowd", func(b *testing.B) {
		c := newCourier(openCollector(), false)
		defer c.catchUp()
		b.SetParallelism(8)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				oneTask(c)
			}
		})
	})
}
