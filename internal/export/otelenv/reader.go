package otelenv

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// reader reads variables, and gathers what is wrong with them.
type reader struct{ errs, warnings []error }

// variable is a setting and the name under which it was found.
type variable struct {
	name, value string
	// overridden is the variable that applies if this one is ignored, or nil.
	overridden *variable
}

func get(name string) variable { return variable{name: name, value: setting.Get(name)} }

const (
	otlpPrefix   = "OTEL_EXPORTER_OTLP_"
	tracesPrefix = otlpPrefix + "TRACES_"
)

// otlp returns the exporter's setting for traces, or else the one for all signals.
func (*reader) otlp(suffix string) variable {
	traces, general := get(tracesPrefix+suffix), get(otlpPrefix+suffix)
	if traces.value == "" {
		return general
	}
	traces.overridden = &general
	return traces
}

func (r *reader) fail(v variable, format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("%s %s", v.name, fmt.Sprintf(format, args...)))
}

func (r *reader) warn(v variable, format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Errorf("%s %s", v.name, fmt.Sprintf(format, args...)))
}

// read returns v's value if parse takes it. Otherwise it warns that v is not what is
// wanted, and goes on as if v were not set.
func read[T any](r *reader, v variable, fallback T, wanted string, parse func(string) (T, bool)) T {
	if v.value == "" {
		return fallback
	}
	if value, ok := parse(v.value); ok {
		return value
	}
	if v.overridden != nil {
		fallback = read(r, *v.overridden, fallback, wanted, parse)
	}
	r.warn(v, "is %.60q, which is not %s; using %v", v.value, wanted, fallback)
	return fallback
}

// choice returns the value in lower case; the first choice is the default.
func (r *reader) choice(v variable, choices ...string) string {
	return read(r, v, choices[0], "one of "+strings.Join(choices, ", "), func(text string) (string, bool) {
		text = strings.ToLower(setting.Bare(text))
		return text, slices.Contains(choices, text)
	})
}

// list returns the distinct choices in a list, or fallback if it holds none. The
// choice "none" empties it.
func (r *reader) list(v variable, fallback []string, choices ...string) []string {
	var chosen, unknown []string
	for item := range strings.SplitSeq(strings.ToLower(setting.Bare(v.value)), ",") {
		item = setting.Bare(strings.Trim(item, "[] "))
		switch {
		case item == "" || slices.Contains(chosen, item):
		case item == "none" || slices.Contains(choices, item):
			chosen = append(chosen, item)
		default:
			unknown = append(unknown, item)
		}
	}
	if len(chosen) == 0 {
		chosen = fallback
	}
	if len(unknown) > 0 {
		r.warn(v, "has %.60q, which is not among %s, none; using %s", strings.Join(unknown, ","), strings.Join(choices, ", "), strings.Join(chosen, ","))
	}
	if slices.Contains(chosen, "none") {
		return nil
	}
	return chosen
}

func (r *reader) flag(v variable) bool { return r.choice(v, "false", "true") == "true" }

// number reads a whole number of some unit. One too large for 32 bits is cut to fit.
func (r *reader) number(v variable, unit string, fallback, least int) int {
	return read(r, v, fallback, fmt.Sprintf("a whole number of %s, %d or more", unit, least), func(text string) (int, bool) {
		n, ok := parseInt(text)
		return n, ok && n >= least
	})
}

func parseInt(text string) (int, bool) {
	n, err := setting.Int(text)
	return min(n, math.MaxInt32), err == nil || errors.Is(err, strconv.ErrRange)
}

// milliseconds reads a whole number of them, or a duration with its unit, which it rounds up.
func (r *reader) milliseconds(v variable, fallback int) time.Duration {
	const wanted = "a whole number of milliseconds, 0 or more, or a duration such as 2.5s"
	return time.Millisecond * time.Duration(read(r, v, fallback, wanted, func(text string) (int, bool) {
		if d, err := setting.Duration(text); err == nil {
			return int(min(math.Ceil(float64(d)/float64(time.Millisecond)), math.MaxInt32)), d >= 0
		}
		n, ok := parseInt(text)
		return n, ok && n >= 0
	}))
}

// timeout reads milliseconds, where 0 means no limit.
func (r *reader) timeout(v variable, fallback int) time.Duration {
	if d := r.milliseconds(v, fallback); d > 0 {
		return d
	}
	return math.MaxInt32 * time.Millisecond
}
