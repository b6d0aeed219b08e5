package flight

import (
	"context"
	"errors"
	"time"
)

// An errand is short work that starts or ends a span. That must never happen inside a processor's call,
// since one in front of ours may be holding a lock.

const (
	// errandPatience is the longest that a request waits for one. After that, none waits for errandRest.
	errandPatience = 25 * time.Millisecond
	errandRest     = 10 * time.Second
)

// runErrand has do run soon, and reports whether it will be.
func (p *processor) runErrand(do func()) bool {
	return p.errands.add(&job{do: do, processors: []*processor{p}})
}

// awaitErrand reports whether do has been run. If not, it may yet be.
func (p *processor) awaitErrand(do func()) bool {
	now := p.recorder.uptime()
	if now < time.Duration(p.restsUntil.Load()) || !p.runErrand(do) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.recorder.patience)
	defer cancel()
	done := p.errands.await(ctx, p)
	if !done {
		p.restsUntil.Store(int64(now + errandRest))
	}
	return done
}

// cancelIfStartIsBlocked ends a flush if the start of a made span is not returning, as it may be waiting for
// a lock that the flush's caller holds. It returns when ctx is done.
func (p *processor) cancelIfStartIsBlocked(ctx context.Context, cancel context.CancelCauseFunc) {
	limit := 8 * p.recorder.patience
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(limit / 2):
			if since := p.starting.Load(); since != nil && time.Since(*since) > limit {
				cancel(errors.New("one of them is blocked in OnStart"))
			}
		}
	}
}
