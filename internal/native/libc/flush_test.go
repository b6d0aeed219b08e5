package libc

import "testing"

func TestRequestsBehindAStuckFlushShareOne(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	f := flusher{flush: func() {
		entered <- struct{}{}
		<-release
	}}
	first := f.request()
	<-entered
	second, third := f.request(), f.request()
	if second == first || third != second {
		t.Error("a request joined a flush that had begun, or did not join one that had not")
	}
	close(release)
	<-first
	<-entered
	<-second
}
