package profiler

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var parameters = []string{"seconds", "format", "level", "span_level", "sort", "detail"}

// query is what a request to the [Handler] asks for.
type query struct {
	length time.Duration
	format format
	opts   []WindowOption
}

func (h *handler) parse(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("bad query: %w", err)
	}
	for name := range values {
		if err := oneOf("a parameter", name, parameters); err != nil {
			return query{}, err
		}
	}
	given := queryValues(values)
	length, lengthErr := given.length(h.longest)
	level, levelErr := given.level("level")
	spanLevel, spanLevelErr := given.level("span_level")
	sortKey, sortErr := choice(given, "sort", sortKeys)
	detail, detailErr := choice(given, "detail", details)
	format, formatErr := findFormat(cmp.Or(Format(strings.ToLower(given.get("format"))), ChromeTimeline))

	// What the request leaves out stays as the handler's own options have it.
	asked := windowOption(func(c *windowConfig) {
		c.level, c.spanLevel = cmp.Or(level, c.level), cmp.Or(spanLevel, c.spanLevel)
		c.sortKey, c.detail = cmp.Or(sortKey, c.sortKey), cmp.Or(detail, c.detail)
		c.basename, c.deliver = nil, nil
	})
	return query{length, format, append(slices.Clip(h.opts), asked)}, cmp.Or(lengthErr, levelErr, spanLevelErr, sortErr, detailErr, formatErr)
}

type queryValues url.Values

// get trims spaces, since a + in a query arrives as one.
func (v queryValues) get(name string) string { return strings.TrimSpace(url.Values(v).Get(name)) }

func (v queryValues) length(longest time.Duration) (time.Duration, error) {
	text := v.get("seconds")
	if text == "" {
		return min(defaultLength, longest), nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds > 0 && seconds <= longest.Seconds()) {
		return 0, fmt.Errorf("seconds is %.60q; use a number above 0, and at most %g", text, longest.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// level returns nil if the parameter is not given.
func (v queryValues) level(name string) (*int, error) {
	text := v.get(name)
	if text == "" {
		return nil, nil
	}
	level, err := strconv.Atoi(text)
	if err != nil || level < 0 {
		return nil, fmt.Errorf("%s is %.60q; use a whole number, 0 or more", name, text)
	}
	return &level, nil
}

// choice returns the one that a parameter names in any letter case, or "" if it is not given.
func choice[T ~string](v queryValues, name string, choices []T) (T, error) {
	text := v.get(name)
	for _, c := range choices {
		if strings.EqualFold(text, string(c)) {
			return c, nil
		}
	}
	return "", oneOf(name, T(text), choices)
}
