package keep

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// longestRule is the most words in one rule, as in "> 1 h 2 m 3 s".
const longestRule = 7

var errNoRule = fmt.Errorf("use %s, a duration such as 250ms, a percentile such as p99 or p99.9, %s, %s, %s or %s",
	RuleAuto, RuleStall, RuleError, RuleAll, RuleManual)

// ParseRules reads a list of rules, as docs/flight.md describes them. The error names each
// item of the list that cannot be read. No part of such an item applies, but the others do.
func ParseRules(text string) (Rules, error) {
	var rules Rules
	var errs []error
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for part := range strings.SplitSeq(line, ";") {
			for _, item := range splitAtCommas(part) {
				if next, err := rules.withItem(wordsOf(item)); err != nil {
					errs = append(errs, fmt.Errorf("%.60q is not a rule; %w", strings.TrimSpace(item), err))
				} else {
					rules = next
				}
			}
		}
	}
	if rules == (Rules{local: true}) {
		rules, errs = Rules{}, append(errs, fmt.Errorf("%q keeps nothing by itself; write %s,%[1]s", RuleLocal, RuleAuto))
	}
	return rules, errors.Join(errs...)
}

// wordsOf returns the words of text in lower case, without quotes and brackets.
func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return setting.IsPadding(r) || strings.ContainsRune("[](){}", r) })
}

var (
	endsInPercentile = regexp.MustCompile(`(?i)p\s*\d+(\.\d*)?\s*$`)
	endsInNumber     = regexp.MustCompile(`\d\s*$`)
	beginsWithNumber = regexp.MustCompile(`^\s*\d`)
	// percentileFraction matches the 9 of p99,9. It leaves out the 250 of p99,250, which lacks its unit.
	percentileFraction = regexp.MustCompile(`^(\d*[1-9]|9\d+)%?$`)
)

// splitAtCommas cuts text at each comma that is not inside a number.
func splitAtCommas(text string) (items []string) {
	pieces := strings.Split(text, ",")
	first := 0
	for i := range pieces {
		if i+1 == len(pieces) || !isInsideNumber(pieces[i], pieces[i+1], i > first) {
			items = append(items, strings.Join(pieces[first:i+1], ","))
			first = i + 1
		}
	}
	return items
}

// isInsideNumber decides for the comma between two pieces. second says that the comma before it was inside one.
func isInsideNumber(before, after string, second bool) bool {
	if !endsInNumber.MatchString(before) || !beginsWithNumber.MatchString(after) {
		return false
	}
	spaced := after != strings.TrimLeft(after, " \t")
	percentile := endsInPercentile.FindStringSubmatch(before)
	if percentile == nil {
		// "0, 5s" is one item, but "p99,9, 5s" is two.
		return !spaced || !second
	}
	words := wordsOf(after)
	hasUnit := len(words) > 1 && setting.IsUnit(words[1])
	return percentile[1] == "" && !spaced && percentileFraction.MatchString(words[0]) && !hasUnit
}

var (
	// In p99,2,500ms and p99,2 500ms, the 2 may belong to either side.
	sharedDigits = regexp.MustCompile(`p ?\d+,\d+(,\d| \d{3})`)
	// "all errors" is not all and error.
	allOfSome = regexp.MustCompile(`\ball (errors|stalls|[>≥])`)
)

// withItem returns r and the rules that words hold. Spaces may be inside one rule, as in
// "250 ms", or between several, so each rule takes as many words as it can.
func (r Rules) withItem(words []string) (Rules, error) {
	words = withoutAnd(words)
	switch item := strings.Join(words, " "); {
	case item == "none" || item == "off":
		return r, nil
	case sharedDigits.MatchString(item):
		return r, fmt.Errorf("%w; write fractions with a point, as in p99.9,1.5s", setting.ErrAmbiguous)
	case allOfSome.MatchString(item):
		return r, fmt.Errorf("%w; %s keeps every request, so write it alone or leave it out", setting.ErrAmbiguous, RuleAll)
	}
	for len(words) > 0 {
		if words[0] == "or" && len(words) > 1 {
			words = words[1:]
		}
		n, err := min(len(words), longestRule)+1, errNoRule
		for n > 1 && errors.Is(err, errNoRule) {
			n--
			err = r.add(strings.Join(words[:n], " "))
		}
		if err != nil {
			return r, err
		}
		words = words[n:]
	}
	return r, nil
}

// withoutAnd drops each "and" that has a word after it. So "p99 and error" is a list, and "1 min and 30 s" one duration.
func withoutAnd(words []string) (kept []string) {
	for i, word := range words {
		if word != "and" || i+1 == len(words) {
			kept = append(kept, word)
		}
	}
	return kept
}

// add adds one rule, and keeps the wider of two of one kind. Its error is errNoRule, or says what is ambiguous.
func (r *Rules) add(rule string) error {
	switch rule {
	case RuleError, RuleError + "s":
		r.failed = true
	case RuleStall, RuleStall + "s":
		r.stall = true
	case RuleAuto:
		r.failed, r.stall = true, true
		return lower(&r.percentile, 99)
	case RuleAll:
		r.all = true
	case RuleManual:
		r.manual = true
	case RuleLocal:
		r.local = true
	default:
		return r.addLimit(overSign.ReplaceAllString(rule, ""))
	}
	return nil
}

var (
	overSign       = regexp.MustCompile(`^(>=?|≥) ?`)
	percentileForm = regexp.MustCompile(`^(?:p ?(\d+(?:[.,]\d+)?|\.\d+)|(\d+(?:[.,]\d+)?) ?%|p(\d+(?:\.\d+)?)%)$`)
)

// addLimit adds a duration or a percentile.
func (r *Rules) addLimit(rule string) error {
	form := percentileForm.FindStringSubmatch(rule)
	if form == nil {
		d, err := setting.Duration(rule)
		if errors.Is(err, setting.ErrAmbiguous) {
			return err
		}
		return lower(&r.slowerThan, d) // 0 after an error
	}
	digits := strings.Replace(form[1]+form[2]+form[3], ",", ".", 1)
	p, _ := strconv.ParseFloat(digits, 64) // the pattern admits only numbers
	share := strings.HasSuffix(rule, "%")
	switch {
	case p >= 100:
		return errNoRule
	case !share && p >= 0.5 && p < 1: // a quantile, such as p0.99
		p, _ = strconv.ParseFloat(digits+"e2", 64)
	case p > 0 && p < 1 || share && p > 0 && p < 50:
		return fmt.Errorf("%w; write a percentile, such as p99 for the slowest 1%%", setting.ErrAmbiguous)
	}
	return lower(&r.percentile, p)
}

// lower sets *limit to value, unless it is set and lower. A value that is not above 0 is no rule.
func lower[T float64 | time.Duration](limit *T, value T) error {
	if value <= 0 {
		return errNoRule
	}
	if *limit == 0 || value < *limit {
		*limit = value
	}
	return nil
}
