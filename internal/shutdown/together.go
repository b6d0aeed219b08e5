package shutdown

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// The SDK flushes and shuts down its processors in turn. It skips the rest when the time is
// up, and in a flush also after an error. So a processor of ours does its waiting beside the others.

// sideWork is what [Beside] has started during one [Together].
type sideWork struct {
	ctx     context.Context
	running sync.WaitGroup

	mu sync.Mutex
	// over says that Together takes no more work.
	over bool
	err  error
}

type sideWorkKey struct{}

// Together calls do, waits for the work that it gave to [Beside], and returns the errors of all.
func Together(ctx context.Context, do func(context.Context) error) error {
	side := &sideWork{}
	side.ctx = context.WithValue(ctx, sideWorkKey{}, side)
	err := do(side.ctx)
	side.mu.Lock()
	side.over = true
	side.mu.Unlock()
	side.running.Wait()
	return join(side.err, err)
}

// join is errors.Join that leaves a lone error as it is, so that a caller may compare it with ==.
func join(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return errors.Join(a, b)
}

// Beside starts work for the [Together] that ctx comes from, which gets its error. It waits for
// at most share of the time that [Limit] allows, where 0.5 is half. With no Together, it just calls work.
func Beside(ctx context.Context, share float64, work func(context.Context) error) error {
	side, ok := ctx.Value(sideWorkKey{}).(*sideWork)
	if !ok || !side.admit() {
		return work(ctx)
	}
	limited, cancel := Limit(ctx)
	defer cancel()
	deadline, _ := limited.Deadline()
	Within(time.Duration(share*float64(time.Until(deadline))), func() {
		defer side.running.Done()
		err := work(WithLimit(side.ctx, limited)) // the caller may cancel ctx as it returns
		side.mu.Lock()
		defer side.mu.Unlock()
		side.err = errors.Join(side.err, err)
	})
	return nil
}

func (s *sideWork) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.running.Add(1)
	}
	return !s.over
}
