package flight

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	// maxWaiting caps the jobs that wait for the sender.
	maxWaiting = 1 << 16
	// maxBacklog caps their bytes while the processors are behind. The rest is for running requests.
	maxBacklog = maxBytes / 2
)

// sender does one processor's jobs, one at a time. Each sender has its own goroutine, so a provider that is
// stuck holds up only the requests that have spans in it.
type sender struct {
	recorder *recorder
	wake     chan struct{}
	// goroutine is the one that it runs on.
	goroutine atomic.Uintptr
	// heldBack says that it is waiting for a processor to catch up.
	heldBack atomic.Bool

	mu sync.Mutex
	// jobs begins with the one in hand, and finished counts those before them.
	jobs     []*job
	finished int
	// progress is closed, and made anew, when a job is finished.
	progress chan struct{}
	stopped  bool
}

// job is a kept request, a snapshot of a running one, a span of either that came late, or an errand.
type job struct {
	do func()
	// isPart says that it follows a kept request. It is accepted even past maxBacklog, so that the two arrive
	// together.
	isPart     bool
	bytes      int
	processors []*processor
	// decision is nil for an errand, and for a span that came late.
	decision *decision
}

func startSender(ctx context.Context, rec *recorder) *sender {
	s := &sender{recorder: rec, wake: make(chan struct{}, 1), progress: make(chan struct{})}
	background.Go(func() { s.run(ctx) })
	return s
}

var senderBehind diag.Once

// add reports whether the job will be done. It never waits for one.
func (s *sender) add(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return false
	}
	backlog := &s.recorder.backlog
	if crowded := backlog.Load()+int64(j.bytes) > maxBacklog && s.heldBack.Load() && !j.isPart; crowded || len(s.jobs) == maxWaiting {
		senderBehind.Warnf("the exporter is not keeping up with the kept requests, so later ones are dropped "+
			"while %d MiB or %d of them wait", maxBacklog>>20, maxWaiting)
		return false
	}
	s.jobs = append(s.jobs, j)
	backlog.Add(int64(j.bytes))
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return true
}

// run returns when ctx is done and no job is left.
func (s *sender) run(ctx context.Context) {
	s.goroutine.Store(uintptr(goroutine.Current()))
	defer s.goroutine.Store(0)
	for {
		j := s.next(ctx)
		if j == nil {
			return
		}
		recoverPanic(j.do)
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
	s.recorder.backlog.Add(-int64(j.bytes))
	s.finished++
	close(s.progress)
	s.progress = make(chan struct{})
}

// isCaller reports whether the sender itself is calling, through a processor of the user's.
func (s *sender) isCaller() bool {
	id := goroutine.Current()
	return id != goroutine.Unknown && s.goroutine.Load() == uintptr(id)
}

// await reports whether the jobs that now have spans for p were finished before ctx was done.
func (s *sender) await(ctx context.Context, p *processor) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	needed := len(s.jobs)
	for needed > 0 && !slices.Contains(s.jobs[needed-1].processors, p) {
		needed--
	}
	for goal := s.finished + needed; s.finished < goal; {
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
		if d := j.decision; d != nil && slices.Contains(j.processors, p) {
			if all[d] = true; !d.abandoned.Swap(true) {
				diag.Flight.AbandonedRequests.Add(1)
			}
		}
	}
	return len(all)
}
