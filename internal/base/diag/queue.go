package diag

import (
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// maxWaiting caps the warnings that wait for the handler. Later ones are counted.
	maxWaiting = 256
	// maxWorkers caps the goroutines that a stuck handler can hold.
	maxWorkers = 4
	// patience is how long a flush waits for one call of the handler.
	patience = 500 * time.Millisecond
)

// queue hands warnings to a handler, in order. It has a goroutine only while it has work.
type queue struct {
	handle func(error)

	mu      sync.Mutex
	waiting []error
	dropped int
	// current is the worker that takes the next warning, or nil. Any other is
	// inside a call that a flush gave up on.
	current *worker
	workers int
}

type worker struct{ busySince time.Time }

func (q *queue) add(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == maxWaiting {
		q.dropped++
		return
	}
	q.waiting = append(q.waiting, err)
	q.startWorker()
}

// startWorker starts a worker if one is needed and allowed. q.mu must be held.
func (q *queue) startWorker() {
	if q.current == nil && len(q.waiting) > 0 && q.workers < maxWorkers {
		q.current = &worker{busySince: time.Now()}
		q.workers++
		go q.work(q.current)
	}
}

func (q *queue) work(w *worker) {
	// The handler may also leave by a panic, or by runtime.Goexit.
	defer func() {
		if p := recover(); p != nil {
			fmt.Fprintf(os.Stderr, "rangebridge: the error handler panicked: %q\n", fmt.Sprint(p))
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		q.workers--
		if q.current == w {
			q.current = nil
		}
		q.startWorker()
	}()
	for err := q.next(w); err != nil; err = q.next(w) {
		q.handle(err)
	}
}

func (q *queue) next(w *worker) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != w || len(q.waiting) == 0 {
		return nil
	}
	err := q.waiting[0]
	q.waiting, w.busySince = q.waiting[1:], time.Now()
	if q.dropped > 0 && len(q.waiting) == 0 {
		q.waiting = append(q.waiting, fmt.Errorf("rangebridge: %d more warnings were dropped, as the error handler was too slow", q.dropped))
		q.dropped = 0
	}
	return err
}

// flush polls, since a channel made inside a testing/synctest bubble cannot be shared.
func (q *queue) flush() {
	for deadline := time.Now().Add(2 * patience); q.worthWaiting() && time.Now().Before(deadline); {
		time.Sleep(200 * time.Microsecond)
	}
}

// worthWaiting reports whether a worker is making progress. It replaces one that is not.
func (q *queue) worthWaiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != nil && time.Since(q.current.busySince) > patience {
		q.current = nil
		q.startWorker()
	}
	return q.current != nil
}
