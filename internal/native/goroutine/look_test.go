package goroutine

import (
	"flag"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func looker(t testing.TB) *Looker {
	if Current() == Unknown {
		t.Skip("this platform cannot tell goroutines apart")
	}
	l, err := NewLooker()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func start(f func()) Handle {
	started := make(chan Handle, 1)
	go func() {
		started <- CurrentHandle()
		f()
	}()
	return <-started
}

// awaitParked returns the first sight of it parked. The test's deadline ends a wait for one that never comes.
func awaitParked(l *Looker, h Handle) Sight {
	for {
		if seen := l.Look(h, make([]uintptr, 32)); seen.State == Parked {
			return seen
		}
		time.Sleep(time.Millisecond)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachWaitIsKnownByItsStack(t *testing.T) {
	l := looker(t)
	var mu sync.Mutex
	var rw sync.RWMutex
	var group sync.WaitGroup
	cond, never := sync.NewCond(&sync.Mutex{}), make(chan int)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r, w, _ := os.Pipe()
	mu.Lock()
	rw.Lock()
	group.Add(1)
	defer func() {
		mu.Unlock()
		rw.Unlock()
		group.Done()
		cond.Signal()
		close(never)
		listener.Close()
		w.Close()
	}()

	for name, c := range map[string]struct {
		Wait
		block func()
	}{
		"mutex":   {OnLock, func() { mu.Lock() }},
		"read":    {OnLock, func() { rw.RLock() }},
		"group":   {OnOthers, func() { group.Wait() }},
		"cond":    {OnOthers, func() { cond.L.Lock(); cond.Wait() }},
		"receive": {OnChannel, func() { <-never }},
		"sleep":   {OnTimer, func() { time.Sleep(time.Hour) }},
		"socket":  {OnSocket, func() { _, _ = listener.Accept() }},
		"pipe":    {InSystem, func() { _, _ = r.Read(make([]byte, 1)) }},
	} {
		frames := Frames(awaitParked(l, start(c.block)).Stack)
		ours := slices.IndexFunc(frames, func(f Frame) bool { return strings.HasSuffix(f.File, "look_test.go") })
		if got := WaitOf(Parked, frames); got != c.Wait || ours < 0 || !strings.Contains(frames[ours].Function, t.Name()) {
			t.Errorf("%s: wait %d in %v", name, got, frames)
		}
	}
}

func TestAHandleGoesStaleWithItsGoroutine(t *testing.T) {
	l, never := looker(t), make(chan int)
	defer close(never)
	dead := map[ID]Handle{}
	for range 200 {
		h := start(func() {})
		dead[h.ID()] = h
		for l.Look(h, nil).State != Unseen {
			runtime.Gosched()
		}
	}
	heirs := 0
	for range 200 {
		h := start(func() { <-never })
		awaitParked(l, h)
		if old, reused := dead[h.ID()]; reused {
			if heirs++; l.Look(old, nil).State != Unseen {
				t.Fatal("a dead goroutine's handle shows its heir")
			}
		}
	}
	if heirs == 0 {
		t.Error("no record was used again")
	}
}

func TestAGoroutineHasSleptUntilItTakesATurn(t *testing.T) {
	l, wake := looker(t), make(chan int)
	h := start(func() {
		for range wake { //nolint:revive // it only wakes
		}
	})
	defer close(wake)
	first := awaitParked(l, h)
	// The collector flags a goroutine while it scans the stack.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if second := awaitParked(l, h); !l.HasSlept(h, second.Pose) || l.HasSlept(h, Pose{}) {
		t.Error("it has slept since a look, and not since none")
	}
	wake <- 1
	if awaitParked(l, h); l.HasSlept(h, first.Pose) {
		t.Error("it woke, and is back at the same line")
	}
}

func TestAWrongLayoutIsRefused(t *testing.T) {
	l := looker(t)
	for _, serial := range []uintptr{0, l.serial - 8, l.serial + 8} {
		if _, err := tryLayout(serial); err == nil {
			t.Errorf("the serial is at %d, and %d passed", l.serial, serial)
		}
	}
}

func TestMemoryThatIsNotThereGivesNoAnswer(t *testing.T) {
	if seen := looker(t).Look(1<<46+4096, make([]uintptr, 8)); seen.State != Unseen {
		t.Errorf("saw %v", seen)
	}
}

var looks = flag.Int("looks", 300_000, "how many looks the test of restless goroutines takes")

//go:noinline
func descend(depth int, bottom func()) byte {
	var padding [200]byte
	if depth == 0 {
		bottom()
	} else {
		padding[depth%200] = descend(depth-1, bottom)
	}
	return padding[0]
}

// Their stacks grow, are shrunk by the collector, and are freed and given back to the system.
func TestLooksAtRestlessGoroutinesAreRightOrEmpty(t *testing.T) {
	l := looker(t)
	var handles [64]atomic.Uint64
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	var live func(slot int, seed uint64)
	live = func(slot int, seed uint64) {
		defer running.Done()
		handles[slot].Store(uint64(CurrentHandle()))
		random := rand.New(rand.NewPCG(seed, uint64(slot)))
		for range 1 + random.IntN(6) {
			descend(1<<random.IntN(10), func() { time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond) })
		}
		if !stop.Load() {
			running.Add(1)
			go live(slot, seed+1)
		}
	}
	running.Add(len(handles) + 1)
	for slot := range handles {
		go live(slot, 0)
	}
	go func() {
		defer running.Done()
		for !stop.Load() {
			debug.FreeOSMemory()
			time.Sleep(time.Millisecond)
		}
	}()

	room, states, checked := make([]uintptr, 24), map[State]int{}, map[[24]uintptr]bool{}
	for i := 0; i < *looks || len(checked) < 3 || states[Unseen] == 0; i++ {
		if i%4096 == 0 {
			runtime.Gosched()
		}
		clear(room)
		seen := l.Look(Handle(handles[i%len(handles)].Load()), room)
		if states[seen.State]++; seen.State == Unseen || checked[[24]uintptr(room)] {
			continue
		}
		checked[[24]uintptr(room)] = true
		// Nothing else sleeps, and nothing but descend calls what does.
		if frames := Frames(seen.Stack); WaitOf(seen.State, frames) == OnTimer && (len(frames) < 5 || !strings.HasSuffix(frames[3].Function, ".descend")) {
			t.Fatalf("saw a stack that never was: %v", frames)
		}
	}
	t.Logf("looks by state: %v; %d stacks", states, len(checked))
}

func BenchmarkLook(b *testing.B) {
	l, never, room := looker(b), make(chan int), make([]uintptr, 128)
	defer close(never)
	h := start(func() { descend(20, func() { <-never }) })
	awaitParked(l, h)
	for b.Loop() {
		l.Look(h, room)
	}
}
