package profiler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// ParseOptions reads a string in the form of PaddlePaddle's --profiler_options:
//
//	batch_range=[10,20];state=GPU;tracer_option=Default;profile_path=model.profile
//
// [Options] gives the keys and their defaults. Letter case, spaces, quotes, comments
// that begin with # and a trailing semicolon do not matter, and a value of None means the default. As in
// torch.profiler, repeat=0 means for ever; so does every with no repeat.
//
// A bad value is an error, and so are options with anything but a semicolon or a line
// end between them. An unknown key is a warning, through otel.Handle.
//
// True is yes, true, t or 1, and false is no, false, f or 0. A path needs quotes if it holds "
// #", begins with $, or has a comma at its end or before a key.
func ParseOptions(s string) (Options, error) {
	defer diag.Flush()
	return parseOptions(s)
}

// parseOptions is [ParseOptions] for a caller that holds a lock.
func parseOptions(s string) (Options, error) {
	o := Options{ExitOnFinished: true}
	var errs []error
	for _, entry := range entries(s) {
		name, value, found := strings.Cut(entry, "=")
		joined := joinedKey(value)
		name = strings.ToLower(setting.Bare(name))
		set, known := keys[strings.ReplaceAll(name, "-", "_")]
		switch {
		case !found:
			errs = append(errs, fmt.Errorf("%.60q is not key=value", entry))
		case joined != "":
			errs = append(errs, fmt.Errorf(`%.100q runs on into %s; separate options with a semicolon (";"), or quote the value`, entry, joined))
		case !known:
			diag.Warnf("ignoring the unknown profiler option %.60q; the options are %s", name, join(slices.Sorted(maps.Keys(keys))))
		case !isNone(value):
			if err := set(&o, strings.TrimSpace(value)); err != nil {
				errs = append(errs, err)
			}
		}
	}
	if o.Every != 0 && o.Repeat == 0 {
		o.Repeat = Forever
	}
	o, err := o.withDefaults()
	if err := errors.Join(append(errs, err)...); err != nil {
		return Options{}, fmt.Errorf("rangebridge: profiler options: %w", err)
	}
	return o, nil
}

// inQuotes is the pattern of text inside one pair of quotes, straight or curly.
const inQuotes = `"([^"]*)"|'([^']*)'|[“„]([^“”„]*)[”“]|‘([^‘’]*)’`

var quoted = regexp.MustCompile(`^(?:` + inQuotes + `)$`)

// unquote returns s without the spaces and the pair of quotes around it, and whether it had those quotes.
func unquote(s string) (string, bool) {
	s = strings.TrimSpace(s)
	if m := quoted.FindStringSubmatch(s); m != nil {
		return strings.TrimSpace(strings.Join(m[1:], "")), true
	}
	return s, false
}

// comment matches a line up to the # that begins its comment: one that is outside quotes, and
// comes first or after a space or a semicolon.
var comment = regexp.MustCompile(`^(?:(?:"[^"]*"|'[^']*'|[^"'])*?[\s\pZ;])??#`)

// entries splits at semicolons and at line ends. It returns none for "" or None. Of a comment
// it leaves the #, since after a path that is ambiguous.
func entries(s string) []string {
	s, wasQuoted := unquote(strings.TrimPrefix(s, "\uFEFF"))
	if !wasQuoted {
		s = setting.Unquote(s) // there may be more of the same quotes inside
	}
	var found []string
	for line := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = cmp.Or(comment.FindString(line), line)
		for line != "" {
			var entry string
			entry, line = cutEntry(line)
			if entry = strings.TrimSpace(entry); !isNone(entry) {
				found = append(found, entry)
			}
		}
	}
	return found
}

// quotedEntry matches an entry whose whole value is in quotes, with the semicolon after it.
var quotedEntry = regexp.MustCompile(`^([^=;]*=\s*(?:` + inQuotes + `)\s*#?)(?:;|$)`)

// cutEntry cuts line at the first semicolon that is not inside a quoted value.
func cutEntry(line string) (entry, rest string) {
	if m := quotedEntry.FindStringSubmatch(line); m != nil {
		return m[1], line[len(m[0]):]
	}
	entry, rest, _ = strings.Cut(line, ";")
	return entry, rest
}

// keyInValue matches what looks like the start of another option: a character that
// joins no words in a file name, a word, and an equals sign.
var keyInValue = regexp.MustCompile(`[^\pL\pN_./\\-]-*([\w-]+)["']?\s*=`)

// joinedKey returns the key of an option that is inside value for want of a semicolon,
// or "". What is quoted, or names a folder as in "lr=1,repeat=3/p", is no option.
func joinedKey(value string) string {
	if _, quoted := unquote(strings.TrimSuffix(value, "#")); quoted {
		return ""
	}
	for _, m := range keyInValue.FindAllStringSubmatchIndex(value, -1) {
		key, rest := strings.ToLower(strings.ReplaceAll(value[m[2]:m[3]], "-", "_")), value[m[1]:]
		if keys[key] != nil && (key == "profile_path" || !strings.ContainsAny(rest, `/\`)) {
			return key
		}
	}
	return ""
}

// isNone accepts what a Python launcher passes for a value that it was not given.
func isNone(value string) bool {
	value = strings.TrimFunc(strings.TrimSuffix(value, "#"), setting.IsPadding)
	return value == "" || strings.EqualFold(value, "none")
}

var keys = map[string]func(o *Options, value string) error{
	"batch_range":      parseRange,
	"state":            func(o *Options, v string) error { return parseChoice(&o.State, "state", v, states) },
	"sorted_key":       func(o *Options, v string) error { return parseChoice(&o.SortedKey, "sorted_key", v, sortKeys) },
	"tracer_option":    func(o *Options, v string) error { return parseChoice(&o.TracerOption, "tracer_option", v, details) },
	"profile_path":     parsePath,
	"exit_on_finished": func(o *Options, v string) error { return parseFlag(&o.ExitOnFinished, "exit_on_finished", v) },
	"timer_only":       func(o *Options, v string) error { return parseFlag(&o.TimerOnly, "timer_only", v) },
	"record_shapes":    func(o *Options, v string) error { return parseFlag(&o.RecordShapes, "record_shapes", v) },
	"every":            func(o *Options, v string) error { return parseCount(&o.Every, "every", v, 1) },
	"repeat": func(o *Options, v string) error {
		err := parseCount(&o.Repeat, "repeat", v, 0)
		if err == nil && o.Repeat == 0 {
			o.Repeat = Forever
		}
		return err
	},
}

// notPath matches the signs that more than a path was typed: a comment, a quote or a comma
// at either end, a continued line, or a variable that no shell expanded.
var notPath = regexp.MustCompile(`[\s\pZ](#|\\$)|^["'“”‘’,$]|["'“”‘’,]$`)

func parsePath(o *Options, value string) error {
	path, quoted := unquote(strings.TrimSuffix(value, "#"))
	if !quoted {
		path = value
		if stray := notPath.FindString(path); stray != "" {
			return fmt.Errorf("profile_path is %.100q, and %q may not be part of it; give the path alone, or put it in quotes", path, stray)
		}
	}
	o.ProfilePath = path
	return nil
}

// maxStep is the largest step number or count, on every platform.
const maxStep = math.MaxInt32

var rangePattern = regexp.MustCompile(`^[\[(]?([^,]+),([^,\])]+)[\])]?$`)

func parseRange(o *Options, value string) error {
	var r [2]int
	m := rangePattern.FindStringSubmatch(setting.Bare(value))
	ok := m != nil
	for i := 0; ok && i < len(r); i++ {
		var err error
		r[i], err = setting.Int(m[i+1])
		ok = err == nil && r[i] <= maxStep
	}
	if !ok {
		return fmt.Errorf("batch_range is %.60q; use two step numbers, such as [10,20]", value)
	}
	err := checkRange(r)
	if err == nil {
		o.BatchRange = r
	}
	return err
}

func parseChoice[T ~string](field *T, name, value string, choices []T) error {
	for _, choice := range choices {
		if strings.EqualFold(setting.Bare(value), string(choice)) {
			*field = choice
			return nil
		}
	}
	return oneOf(name, T(value), choices)
}

func parseFlag(field *bool, name, value string) error {
	switch strings.ToLower(setting.Bare(value)) {
	case "yes", "true", "t", "1":
		*field = true
	case "no", "false", "f", "0":
		*field = false
	default:
		return fmt.Errorf("%s is %.60q; use yes, true, t or 1, or else no, false, f or 0", name, value)
	}
	return nil
}

func parseCount(field *int, name, value string, least int) error {
	n, err := setting.Int(value)
	if err != nil || n < least || n > maxStep {
		return fmt.Errorf("%s is %.60q; use a whole number, %d or more", name, value, least)
	}
	*field = n
	return nil
}
