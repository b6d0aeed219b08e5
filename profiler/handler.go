package profiler

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	defaultLength  = 5 * time.Second
	defaultLongest = time.Minute
	maxBody        = 1 << 20
	// writeAllowance is the time that a client has to take the answer.
	writeAllowance = time.Minute
)

// HandlerOption configures [Handler].
type HandlerOption interface{ applyHandler(*handler) }

type handlerOption func(*handler)

func (o handlerOption) applyHandler(h *handler) { o(h) }

// WithMaxDuration sets the longest window that a request may ask for. The default
// is a minute, and a duration that is not positive leaves it so.
func WithMaxDuration(d time.Duration) HandlerOption {
	return handlerOption(func(h *handler) {
		if d > 0 {
			h.longest = d
		}
	})
}

// WithWindowOptions applies options to each window that the handler opens, except
// for [WithFiles].
func WithWindowOptions(opts ...WindowOption) HandlerOption {
	return handlerOption(func(h *handler) { h.opts = append(h.opts, opts...) })
}

type handler struct {
	longest time.Duration
	opts    []WindowOption
}

// Handler records a window for each GET request and answers with it, as
// net/http/pprof does. It is never mounted by itself and never writes a file.
// It has no authentication: serve it where you would serve pprof.
//
//	seconds     the window's length, as 2.5 or 500ms; 5 by default
//	format      chrome_timeline.json (the default), summary.txt, memory_flow.svg or pprof.pb.gz
//	level       the event level during the window; by default it stays as it is
//	span_level  the span level during the window
//	sort        the summary's order: a [SortKey], such as p99
//	detail      the summary's rows: a [Detail], such as OpDetail
//
// The ranges that level turns on are in the profile, and make no spans. To export them
// too, add span_level, as in level=3&span_level=3.
//
// A bad parameter gets 400 with the reason, and a request while any window is open
// gets 409. If the client hangs up, the window closes and the levels are restored.
func Handler(opts ...HandlerOption) http.Handler {
	h := &handler{longest: defaultLongest}
	for _, opt := range opts {
		if opt != nil {
			opt.applyHandler(h)
		}
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
		return
	}
	q, err := h.parse(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// net/http notices a hang-up only once the body has been read.
	if r.Body != nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxBody) // it means nothing
	}
	window, err := Start(q.opts...)
	if err != nil {
		status := http.StatusInternalServerError
		if errors.Is(err, ErrBusy) {
			status = http.StatusConflict
		}
		http.Error(w, err.Error(), status)
		return
	}
	// The server's WriteTimeout may be shorter than the window. Not every
	// ResponseWriter has a deadline to move.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(q.length + writeAllowance))

	select {
	case <-time.After(q.length):
	case <-r.Context().Done():
	}
	recorded, _ := window.Stop() // only files can fail
	if r.Context().Err() != nil {
		http.Error(w, "the request ended before its window", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", q.format.mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if q.format.name == ChromeTimeline || q.format.name == Pprof {
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", fileName("profile", q.format.name)))
	}
	_ = q.format.write(w, recorded) // fails only if the client has gone
}
