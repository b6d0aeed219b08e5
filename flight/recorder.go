package flight

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

// tickEvery is how often the recorder's loop comes round.
const tickEvery = 400 * time.Millisecond

// timeSource is the recorder's clock. Tests replace it.
var timeSource = struct {
	now func() time.Time
	// byHand says that the loop has no timer, and unwatched that there is no watchdog.
	byHand, unwatched bool
	patience          time.Duration
}{now: time.Now, patience: errandPatience}

// process holds what the processors share. It is in use from the first's making to the last's shutdown.
var process struct {
	sync.Mutex
	recorder *recorder
	// processors also lists those in synctest bubbles, which have recorders of their own. It is replaced, never changed.
	processors    []*processor
	stopObserving func()
	// latest is the recorder, for those who take no lock.
	latest atomic.Pointer[recorder]
	// several says that there is more than one processor. It needs no lock.
	several atomic.Bool
}

// recorder holds requests, and judges them.
type recorder struct {
	now   func() time.Time
	began time.Time
	// patience is [errandPatience], but in tests.
	patience time.Duration
	// usesTicks says that now is the real clock.
	usesTicks bool
	judge     atomic.Pointer[keep.Judge]
	requests  requestList
	awaited   awaitedEnds
	// watchdog may be nil.
	watchdog *watchdog
	// backlog is the bytes that wait for all senders.
	backlog atomic.Int64

	// crowded wakes the loop to make room.
	crowded chan struct{}
	stop    context.CancelFunc
	// cutting keeps one Shutdown from flushing while another has a request half cut off.
	cutting sync.Mutex
}

// join gives p its recorder.
func join(p *processor, rules keep.Rules) {
	process.Lock()
	defer process.Unlock()
	if process.processors = append(slices.Clip(process.processors), p); len(process.processors) == 1 {
		process.stopObserving = engine.Default.Observe(&theObserver)
	}
	process.several.Store(len(process.processors) > 1)
	// A bubble's goroutines and channels cannot be used from outside it.
	if isInBubble() {
		p.recorder = startRecorder()
	} else {
		if process.recorder == nil {
			process.recorder = startRecorder()
		}
		p.recorder = process.recorder
	}
	p.recorder.setRules(rules)
	process.latest.Store(process.recorder)
	p.sender, p.errands = startSender(p.stopped, p.recorder), startSender(p.stopped, p.recorder)
}

func liveProcessors() []*processor {
	process.Lock()
	defer process.Unlock()
	return process.processors
}

func (rec *recorder) processors() []*processor {
	return slices.DeleteFunc(slices.Clone(liveProcessors()), func(p *processor) bool { return p.recorder != rec })
}

// leave stops the recorder, if p was its last processor.
func leave(p *processor) {
	process.Lock()
	defer process.Unlock()
	rec := p.recorder
	process.processors = slices.DeleteFunc(slices.Clone(process.processors), func(other *processor) bool { return other == p })
	if !slices.ContainsFunc(process.processors, func(other *processor) bool { return other.recorder == rec }) {
		rec.stop()
		if process.recorder == rec {
			process.recorder = nil
			process.latest.Store(nil)
		}
	}
	if len(process.processors) == 0 {
		process.stopObserving()
	}
}

func startRecorder() *recorder {
	rec := &recorder{now: timeSource.now, began: timeSource.now(), patience: timeSource.patience, crowded: make(chan struct{}, 1)}
	_, rec.usesTicks = clock.Uptime(rec.began)
	ctx, stop := context.WithCancel(context.Background())
	rec.stop = stop
	var ticks <-chan time.Time
	if !timeSource.byHand {
		ticks = time.Tick(tickEvery)
	}
	rec.watchdog = startWatchdog(ctx, rec)
	background.Go(func() { rec.run(ctx, ticks) })
	return rec
}

func (rec *recorder) setRules(rules keep.Rules) {
	if j := rec.judge.Load(); j == nil || j.Rules() != rules {
		rec.judge.Store(keep.NewJudge(rules))
	}
}

// uptime is the time that the judge goes by.
func (rec *recorder) uptime() time.Duration {
	if rec.usesTicks {
		return clock.Now().Uptime()
	}
	return rec.now().Sub(rec.began)
}

// run is the recorder's loop, which ticks and makes room. It exports nothing, so it never waits for a
// collector.
func (rec *recorder) run(ctx context.Context, ticks <-chan time.Time) {
	for {
		select {
		case <-ticks:
			rec.tick()
		case <-rec.crowded:
			recoverPanic(rec.makeRoom)
		case <-ctx.Done():
			return
		}
	}
}

func (rec *recorder) tick() {
	for _, p := range rec.processors() {
		p.flushSoon()
	}
	if w := rec.watchdog; w != nil {
		w.holdups.Forget()
	}
	rec.awaited.expire(rec.uptime())
	now, others := rec.now(), keepers{}
	for r := range rec.requests.all {
		recoverPanic(func() { r.tick(now, &others) })
	}
}

var processorPanicked diag.Once

// recoverPanic runs work that calls the user's samplers or processors, and turns a panic into a warning. It
// reports whether work returned.
func recoverPanic(work func()) (returned bool) {
	defer func() {
		if p := recover(); !returned {
			processorPanicked.Warnf("a span processor or sampler panicked on a span of the flight recorder's, which is lost: %.200q\n%s",
				fmt.Sprint(p), debug.Stack())
		}
	}()
	work()
	return true
}
