package profiler

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultLength  = 5 * time.Second
	defaultLongest = time.Minute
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
//	seconds  the window's length; 5 by default
//	format   chrome_timeline.json (the default), summary.txt or memory_flow.svg
//	level    the event level during the window; by default it stays as it is
//
// A bad parameter gets 400 with the reason, and a request while any window is open
// gets 409. If the client hangs up, the window closes and the level is restored.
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
	if q.format.name == ChromeTimeline {
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", fileName("profile", ChromeTimeline)))
	}
	_ = q.format.write(w, recorded) // fails only if the client has gone
}

type query struct {
	length time.Duration
	format format
	opts   []WindowOption
}

func (h *handler) parse(raw string) (query, error) {
	noFiles := windowOption(func(c *windowConfig) { c.basename, c.deliver = nil, nil })
	q := query{length: min(defaultLength, h.longest), opts: append(slices.Clip(h.opts), noFiles)}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, fmt.Errorf("bad query: %w", err)
	}
	for name := range values {
		if err := oneOf("a parameter", name, []string{"seconds", "format", "level"}); err != nil {
			return q, err
		}
	}
	// A + in a query arrives as a space.
	get := func(name string) string { return strings.TrimSpace(values.Get(name)) }
	if text := get("seconds"); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if err != nil || !(seconds > 0 && seconds <= h.longest.Seconds()) {
			return q, fmt.Errorf("seconds is %.60q; use a number above 0, and at most %g", text, h.longest.Seconds())
		}
		q.length = time.Duration(seconds * float64(time.Second))
	}
	if text := get("level"); text != "" {
		level, err := strconv.Atoi(text)
		if err != nil || level < 0 {
			return q, fmt.Errorf("level is %.60q; use a whole number, 0 or more", text)
		}
		q.opts = append(q.opts, WithLevel(level))
	}
	q.format, err = findFormat(cmp.Or(Format(strings.ToLower(get("format"))), ChromeTimeline))
	return q, err
}
