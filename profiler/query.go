package profiler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/setting"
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
	given := queryValues{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := given.add(name, values[name]); err != nil {
			return query{}, err
		}
	}
	length, lengthErr := given.length(h.longest)
	level, levelErr := given.level("level")
	spanLevel, spanLevelErr := given.level("span_level")
	sortKey, sortErr := choice(given, "sort", sortKeys)
	detail, detailErr := choice(given, "detail", details)
	format, formatErr := findFormat(cmp.Or(Format(strings.ToLower(given["format"])), ChromeTimeline))

	// What the request leaves out stays as the handler's own options have it.
	asked := windowOption(func(c *windowConfig) {
		c.level, c.spanLevel = cmp.Or(level, c.level), cmp.Or(spanLevel, c.spanLevel)
		c.sortKey, c.detail = cmp.Or(sortKey, c.sortKey), cmp.Or(detail, c.detail)
		c.basename, c.deliver = nil, nil
	})
	return query{length, format, append(slices.Clip(h.opts), asked)}, cmp.Or(lengthErr, levelErr, spanLevelErr, sortErr, detailErr, formatErr)
}

// queryValues holds the text of each parameter that was given.
type queryValues map[string]string

// add trims spaces, since a + in a query arrives as one.
func (v queryValues) add(typed string, texts []string) error {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(typed)), "-", "_")
	if !slices.Contains(parameters, name) {
		return fmt.Errorf("a parameter is %.60q; use one of %s", typed, join(parameters))
	}
	for _, text := range texts {
		text = strings.TrimFunc(text, setting.IsPadding)
		if earlier, given := v[name]; given && earlier != text {
			return fmt.Errorf("%s is both %.60q and %.60q; give it once", name, earlier, text)
		}
		v[name] = text
	}
	return nil
}

// length reads a number of seconds, or a duration with its unit.
func (v queryValues) length(longest time.Duration) (time.Duration, error) {
	text := v["seconds"]
	if text == "" {
		return min(defaultLength, longest), nil
	}
	length, err := setting.Duration(text)
	if seconds, numberErr := setting.Number(text); numberErr == nil && seconds <= longest.Seconds() {
		length, err = time.Duration(max(seconds, 0)*float64(time.Second)), nil
	} else if errors.Is(numberErr, setting.ErrAmbiguous) {
		err = numberErr
	}
	if errors.Is(err, setting.ErrAmbiguous) {
		return 0, fmt.Errorf("seconds is %.60q: %w", text, err)
	}
	if err != nil || length <= 0 || length > longest {
		return 0, fmt.Errorf("seconds is %.60q; use a number above 0, and at most %g", text, longest.Seconds())
	}
	return length, nil
}

// level returns nil if the parameter is not given.
func (v queryValues) level(name string) (*int, error) {
	text := v[name]
	if text == "" {
		return nil, nil
	}
	level, err := setting.Int(text)
	if err != nil || level < 0 {
		return nil, fmt.Errorf("%s is %.60q; use a whole number, 0 or more", name, text)
	}
	return &level, nil
}

// choice returns the one that a parameter names in any letter case, or "" if it is not given.
func choice[T ~string](v queryValues, name string, choices []T) (T, error) {
	text := v[name]
	for _, c := range choices {
		if strings.EqualFold(text, string(c)) {
			return c, nil
		}
	}
	return "", oneOf(name, T(text), choices)
}
