package flight

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

const (
	// maxWaiting caps the jobs that wait for the sender.
	maxWaiting = 1 << 16
	// maxBacklog caps their bytes while the processors are behind. The rest is for running requests.
	maxBacklog = maxBytes / 2
)

// sender hands kept requests to the processors, in turn, on a goroutine of its own.
type sender struct {
	wake chan struct{}
	// heldBack says that it is waiting for a processor to catch up.
	heldBack atomic.Bool
	ending   atomic.Pointer[ending]

	mu sync.Mutex
	// jobs begins with the one in hand. backlog is their bytes, and finished counts those before them.
	jobs     []*job
	backlog  int
	finished int
	// progress is closed, and made anew, when a job is finished.
	progress chan struct{}
	stopped  bool
}

// job is a kept request, or a snapshot of a running one.
type job struct {
	request *request
	// snapshot is nil for the request itself.
	snapshot *snapshot
	// isPart says that it follows a request that was accepted, and must not be missing from it.
	isPart     bool
	bytes      int
	processors []*processor
	decision   *decision
}

var senderBehind diag.Once

// add reports whether the job will be done. It never waits for one.
func (s *sender) add(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return false
	}
	if crowded := s.backlog+j.bytes > maxBacklog && s.heldBack.Load() && !j.isPart; crowded || len(s.jobs) == maxWaiting {
		senderBehind.Warnf("the exporter is not keeping up with the kept requests, so later ones are dropped "+
			"while %d MiB or %d of them wait", maxBacklog>>20, maxWaiting)
		return false
	}
	s.jobs, s.backlog = append(s.jobs, j), s.backlog+j.bytes
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return true
}

// run returns when ctx is done and no job is left.
func (s *sender) run(ctx context.Context) {
	for {
		j := s.next(ctx)
		if j == nil {
			return
		}
		if j.snapshot != nil {
			protect(func() { s.sendSnapshot(j.request, j.snapshot) })
			diag.Flight.HeldBytes.Add(-int64(j.bytes))
		} else {
			protect(func() { s.sendRequest(j.request) })
			j.request.mu.Lock()
			j.request.linger()
			j.request.unlock()
		}
		s.finish(j)
	}
}

func (s *sender) next(ctx context.Context) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.jobs) == 0 {
		if s.stopped = ctx.Err() != nil; s.stopped {
			return nil
		}
		s.mu.Unlock()
		select {
		case <-s.wake:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return s.jobs[0]
}

func (s *sender) finish(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[0], s.jobs = nil, s.jobs[1:]
	s.backlog -= j.bytes
	s.finished++
	close(s.progress)
	s.progress = make(chan struct{})
}

// await reports whether the jobs that are waiting now were finished before ctx was done.
func (s *sender) await(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for goal := s.finished + len(s.jobs); s.finished < goal; {
		if ctx.Err() != nil {
			return false
		}
		progress := s.progress
		s.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return true
}

// abandon counts the kept requests that still have spans for p, and returns how many there are.
func (s *sender) abandon(p *processor) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[*decision]bool{}
	for _, j := range s.jobs {
		if d := j.decision; slices.Contains(j.processors, p) {
			if !d.abandoned {
				diag.Flight.AbandonedRequests.Add(1)
			}
			all[d], d.abandoned = true, true
		}
	}
	return len(all)
}
