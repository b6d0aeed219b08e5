package setting

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// units go from the longest to the shortest. Each begins with the name that Go has for it.
var units = [][]string{
	{"h", "hr", "hrs", "hour", "hours"},
	{"m", "min", "mins", "minute", "minutes"},
	{"s", "sec", "secs", "second", "seconds"},
	{"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"},
	{"us", "µs", "μs", "usec", "usecs", "micros", "microsecond", "microseconds"},
	{"ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"},
}

// quantity matches what may be a number, and the word after it.
var quantity = regexp.MustCompile(`^(\PL+)(\pL+)`)

// thousandsPoint matches a number such as 1.500, which much of the world writes for 1500. Go prints
// durations such as 1.024ms, which must be read back, but never one whose fraction ends in 0.
var thousandsPoint = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d\d0$`)

// Duration reads a duration such as 250ms, 0,5 s, 1sec or 1 min 30 s. Each number is read as
// [Number] does, and needs a unit unless the whole is 0. The units must get shorter.
// It refuses 1.500ms, since thousands of a unit below the second are as likely as thousandths.
func Duration(text string) (time.Duration, error) {
	errForm := errors.New("use a number and a unit, such as 250ms or 1.5s")
	var inGo strings.Builder
	rest, allowed := strings.ToLower(Bare(text)), units
	if rest == "0" {
		return 0, nil
	}
	for rest != "" {
		part := quantity.FindStringSubmatch(rest)
		if part == nil {
			return 0, errForm
		}
		unit := indexOfUnit(allowed, part[2])
		number, err := decimal(strings.TrimSpace(part[1]))
		switch {
		case unit >= 0 && errors.Is(err, ErrAmbiguous):
			return 0, err
		case unit < 0 || err != nil:
			return 0, errForm
		case len(allowed[unit][0]) > 1 && thousandsPoint.MatchString(strings.TrimSpace(part[1])): // ms, us or ns
			return 0, twoReadings(number, strings.Replace(number, ".", "", 1), number)
		}
		inGo.WriteString(number + allowed[unit][0])
		rest, allowed = rest[len(part[0]):], allowed[unit+1:]
	}
	d, err := time.ParseDuration(inGo.String())
	if err != nil {
		return 0, errForm
	}
	return d, nil
}

// IsUnit reports whether a word in lower case is a unit of [Duration].
func IsUnit(word string) bool { return indexOfUnit(units, word) >= 0 }

func indexOfUnit(among [][]string, word string) int {
	return slices.IndexFunc(among, func(names []string) bool { return slices.Contains(names, word) })
}
