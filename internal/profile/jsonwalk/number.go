package jsonwalk

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// Time is a count of some unit, written as a number or in a string. It keeps every digit,
// where a float would round the time of day.
type Time struct {
	whole    int64
	fraction float64
	valid    bool
}

// UnmarshalJSON never fails. What is no number leaves a Time that is not valid.
func (t *Time) UnmarshalJSON(text []byte) error {
	text = bytes.Trim(text, `"`)
	digits, _, hasPoint := bytes.Cut(text, []byte("."))
	whole, err := strconv.ParseInt(string(digits), 10, 64)
	var fraction float64
	switch {
	case bytes.ContainsAny(text, "eE") || bytes.HasPrefix(text, []byte("-")):
		whole = 0
		fraction, err = strconv.ParseFloat(string(text), 64)
	case err == nil && hasPoint:
		fraction, err = strconv.ParseFloat(string(text[len(digits):]), 64)
	}
	*t = Time{whole, fraction, err == nil}
	return nil
}

// In returns the time, given its unit. ok is false if it is missing, or over a century long, which
// keeps the sum of two within range.
func (t Time) In(unit time.Duration) (d time.Duration, ok bool) {
	const longest = math.MaxInt64 / 2
	if !t.valid || !(math.Abs(float64(t.whole)+t.fraction)*float64(unit) < longest) {
		return 0, false
	}
	return time.Duration(t.whole)*unit + time.Duration(math.Round(t.fraction*float64(unit))), true
}
