package setting

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrAmbiguous is wrapped by the error for text that has two readings. That error gives both.
var ErrAmbiguous = errors.New("it could mean two things")

var (
	plainNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// 1,000,000 or 1 000.5 or 1_000
	groupedNumber = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}((,\d{3})+|([_'’\pZ]\d{3})+)(\.\d+)?$`)
	groupMarks    = regexp.MustCompile(`[,_'’\pZ]`)
	decimalComma  = regexp.MustCompile(`^[+-]?\d+,\d+$`)
)

// Int reads a whole number in base 10, whose digits may be grouped, as in 2,500. For one that is
// out of range it returns the nearest, and an error that wraps [strconv.ErrRange].
func Int(text string) (int, error) {
	text = Bare(text)
	if groupedNumber.MatchString(text) {
		text = groupMarks.ReplaceAllString(text, "")
	}
	n, err := strconv.Atoi(text)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return n, strconv.ErrRange
	case err != nil:
		return 0, errors.New("use a whole number")
	}
	return n, nil
}

// Number reads a finite number, which may have a decimal comma or grouped digits. It refuses
// one such as 2,500, where the comma could be either.
func Number(text string) (float64, error) {
	text, err := decimal(Bare(text))
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, strconv.ErrRange
	}
	return n, nil
}

// Ratio reads a [Number], or a percentage: 0.1 and 10% are the same.
func Ratio(text string) (float64, error) {
	digits, percent := strings.CutSuffix(Bare(text), "%")
	n, err := Number(digits)
	if percent {
		n /= 100
	}
	return n, err
}

// decimal rewrites a number as Go writes it.
func decimal(text string) (string, error) {
	grouped, comma := groupedNumber.MatchString(text), decimalComma.MatchString(text)
	whole, fraction := groupMarks.ReplaceAllString(text, ""), strings.Replace(text, ",", ".", 1)
	switch {
	case grouped && comma:
		return "", twoReadings(text, whole, fraction)
	case grouped:
		return whole, nil
	case comma:
		return fraction, nil
	case plainNumber.MatchString(text):
		return text, nil
	default:
		return "", errors.New("use a number, such as 2.5")
	}
}

func twoReadings(text, whole, fraction string) error {
	return fmt.Errorf("%w; for %s write %s or %s", ErrAmbiguous, text, whole, strings.TrimRight(strings.TrimRight(fraction, "0"), "."))
}
