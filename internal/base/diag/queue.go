package diag

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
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
	workers []*worker
}

type worker struct {
	busySince time.Time
	// handling is the warning that the handler has not yet returned from, or nil.
	handling error
}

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
	if q.current == nil && len(q.waiting) > 0 && len(q.workers) < maxWorkers {
		w := &worker{busySince: time.Now()}
		q.current, q.workers = w, append(q.workers, w)
		background.Go(func() { q.work(w) })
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
		q.workers = slices.DeleteFunc(q.workers, func(other *worker) bool { return other == w })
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
	w.handling = nil
	if q.current != w || len(q.waiting) == 0 {
		return nil
	}
	err := q.waiting[0]
	q.waiting, w.busySince, w.handling = q.waiting[1:], time.Now(), err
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

// takeUnhandled returns the warnings that the handler has not finished with, and forgets them.
func (q *queue) takeUnhandled() (errs []error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range q.workers {
		if w.handling != nil {
			errs, w.handling = append(errs, w.handling), nil
		}
	}
	errs, q.waiting = append(errs, q.waiting...), nil
	return errs
}

// calledByHandler reports whether the caller is a worker, and so would be waiting for itself.
func calledByHandler() bool {
	callers := make([]uintptr, 256)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "/diag.(*queue).work") {
			return true
		}
	}
	return false
}
