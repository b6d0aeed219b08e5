package shutdown

import (
	"slices"
	"sync"
)

// Window is a profiler window that has yet to be written.
type Window struct {
	// Finish closes the window and writes it. If that has begun, Finish waits for it.
	Finish func()
}

var windows struct {
	sync.Mutex
	open []*Window
}

// AddWindow remembers w until [RemoveWindow].
func AddWindow(w *Window) {
	windows.Lock()
	defer windows.Unlock()
	windows.open = append(windows.open, w)
}

// RemoveWindow forgets w.
func RemoveWindow(w *Window) {
	windows.Lock()
	defer windows.Unlock()
	windows.open = slices.DeleteFunc(windows.open, func(other *Window) bool { return other == w })
}

// HasWindow reports whether any window is remembered.
func HasWindow() bool {
	windows.Lock()
	defer windows.Unlock()
	return len(windows.open) > 0
}

// FinishWindows finishes every remembered window at once, and waits for them all.
func FinishWindows() {
	windows.Lock()
	open := slices.Clone(windows.open)
	windows.Unlock()
	var all sync.WaitGroup
	for _, w := range open {
		all.Add(1)
		go func() {
			defer all.Done()
			w.Finish()
		}()
	}
	all.Wait()
}
