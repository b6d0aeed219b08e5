package diag

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
)

func wantNext(t *testing.T, got <-chan string, want string) {
	t.Helper()
	if text := <-got; text != want {
		t.Fatalf("the handler got %q, want %q", text, want)
	}
}

func TestStuckHandlerCostsBoundedMemoryAndSaysWhatItMissed(t *testing.T) {
	got, release := make(chan string, maxWaiting+2), make(chan struct{})
	q := queue{handle: func(err error) { got <- err.Error(); <-release }}
	q.add(errors.New("first"))
	wantNext(t, got, "first")
	for i := range maxWaiting + 7 {
		q.add(errors.New(fmt.Sprint(i)))
	}
	close(release)
	for i := range maxWaiting {
		wantNext(t, got, fmt.Sprint(i))
	}
	wantNext(t, got, "rangebridge: 7 more warnings were dropped, as the error handler was too slow")
}

func TestHandlerMayFlushPanicOrEndItsGoroutine(t *testing.T) {
	got := make(chan string, 9)
	var q queue
	q.handle = func(err error) {
		switch err.Error() {
		case "flush":
			q.add(errors.New("from inside"))
			q.flush()
			select {} // as in an Exit
		case "panic":
			panic(err)
		case "goexit":
			runtime.Goexit()
		}
		got <- err.Error()
	}
	for _, text := range []string{"panic", "goexit", "plain", "flush"} {
		q.add(errors.New(text))
	}
	wantNext(t, got, "plain")
	wantNext(t, got, "from inside")
}
