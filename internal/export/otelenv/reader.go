package otelenv

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// reader reads variables, and gathers what is wrong with them.
type reader struct {
	errs []error
	// mended holds values that we accept and the SDK would complain of, in a
	// form that it takes.
	mended map[string]string
}

// variable is a setting and the name under which it was found.
type variable struct{ name, value string }

func (r *reader) get(name string) variable {
	v := variable{name, setting.Get(name)}
	r.mend(v, v.value)
	return v
}

// otlp returns the setting for traces, or else the one for all signals.
func (r *reader) otlp(suffix string) variable {
	general, traces := r.get("OTEL_EXPORTER_OTLP_"+suffix), r.get("OTEL_EXPORTER_OTLP_TRACES_"+suffix)
	if traces.value != "" {
		// The exporter would still parse it, and print it if it were bad.
		r.mend(general, "")
		return traces
	}
	return general
}

func (r *reader) mend(v variable, value string) {
	if raw, set := os.LookupEnv(v.name); set && raw != value {
		r.mended[v.name] = value
	}
}

func (r *reader) fail(v variable, format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("%s %s", v.name, fmt.Sprintf(format, args...)))
}

func (r *reader) err() error { return errors.Join(r.errs...) }

// choice returns the value in lower case; the first choice is the default.
func (r *reader) choice(v variable, choices ...string) string {
	value := strings.ToLower(v.value)
	if slices.Contains(choices, value) {
		return value
	}
	if value != "" {
		r.fail(v, "is %.60q; use one of %s", v.value, strings.Join(choices, ", "))
	}
	return choices[0]
}

// list returns the distinct choices in a list, of which "none" empties it.
func (r *reader) list(v variable, fallback string, choices ...string) []string {
	if v.value == "" {
		v.value = fallback
	}
	var chosen []string
	for item := range strings.SplitSeq(v.value, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if item = r.choice(variable{v.name, item}, append(choices, "none")...); !slices.Contains(chosen, item) {
			chosen = append(chosen, item)
		}
	}
	if slices.Contains(chosen, "none") {
		return nil
	}
	return chosen
}

func (r *reader) flag(v variable) bool { return r.choice(v, "false", "true") == "true" }

func (r *reader) number(v variable, fallback, least int) int {
	const most = math.MaxInt32
	if v.value == "" {
		return fallback
	}
	n, err := strconv.Atoi(v.value)
	if err != nil || n < least || n > most {
		r.fail(v, "is %.60q; use a whole number from %d to %d", v.value, least, most)
		return fallback
	}
	return n
}

// timeout reads milliseconds, where 0 means no limit.
func (r *reader) timeout(v variable, fallbackMs int) time.Duration {
	ms := r.number(v, fallbackMs, 0)
	if ms == 0 {
		ms = math.MaxInt32
	}
	return time.Duration(ms) * time.Millisecond
}

var mending sync.Mutex

// Apply runs build with the variables in the form that the SDK and its exporters
// take. Their constructors read the environment whatever options they are given,
// and log what they cannot parse. Usually nothing needs changing.
func (s *Settings) Apply(build func()) { withEnv(s.mended, build) }

func withEnv(mended map[string]string, build func()) {
	mending.Lock()
	defer mending.Unlock()
	for name, value := range mended {
		// Neither call can fail: the name is set already, and neither value has a NUL.
		defer os.Setenv(name, os.Getenv(name)) //nolint:errcheck // see above
		_ = os.Setenv(name, value)
	}
	build()
}
