package testtool

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/sampler"
)

// Must returns value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Want checks that two values are deeply equal.
func Want[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// WantIn checks that got contains each text. An empty text fails, as it checks nothing.
func WantIn(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text == "" || !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

// Await waits until holds is true, and fails the test if that takes two minutes.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := 100 * time.Microsecond
	for deadline := time.Now().Add(2 * time.Minute); !holds(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
		time.Sleep(pause)
	}
}

// SetLevel sets the event level until the test ends.
func SetLevel(t testing.TB, level int) {
	before := sampler.Level()
	sampler.SetLevel(level)
	t.Cleanup(func() { sampler.SetLevel(before) })
}

// Group is a WaitGroup with the Go method, which Go 1.24 lacks.
type Group struct{ sync.WaitGroup }

// Go runs fn on a new goroutine, which Wait waits for.
func (g *Group) Go(fn func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		fn()
	}()
}

// Elsewhere runs fn on another goroutine, and waits for it.
func Elsewhere(fn func()) {
	var done Group
	done.Go(fn)
	done.Wait()
}

// WantNoGoroutines checks that every goroutine but the test's own ends soon.
func WantNoGoroutines(t testing.TB) {
	t.Helper()
	var left []string
	buffer := make([]byte, 1<<20)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		left = nil
		for _, stack := range strings.Split(string(buffer[:runtime.Stack(buffer, true)]), "\n\n")[1:] {
			if !strings.Contains(stack, "testing.(*T).Run(") && !strings.Contains(stack, "os/signal.") {
				left = append(left, stack)
			}
		}
		if len(left) == 0 {
			return
		}
	}
	t.Errorf("goroutines are left:\n%s", strings.Join(left, "\n\n"))
}

// Slow marks a test that takes seconds under the race detector. The quick "make test" leaves it
// out, and the other test targets run it.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("left out by -short")
	}
}
