package nsight

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// Pieces of the patterns below.
const (
	// assignment is what comes between a key and its value, in a header, a URL, a log or JSON.
	assignment = `["'\s]*[:=\s]["'\s\[]*(?:0x)?`
	traceKey   = `trace[-. ]?id` + assignment
	uuid       = `([0-9a-f]{8})-([0-9a-f]{4})-([0-9a-f]{4})-([0-9a-f]{4})-([0-9a-f]{12})\b`
)

// idPatterns finds ids in normalised text, from the surest signs of a trace id to
// the weakest. A match's groups, joined, are the digits. The first set of patterns
// that finds anything decides, so a span id or a request id beside a trace id is
// passed over.
var idPatterns = [][]*regexp.Regexp{
	compile(
		`\b[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\b`,          // traceparent
		`\b1-([0-9a-f]{8})-([0-9a-f]{24})\b`,                               // X-Amzn-Trace-Id
		`\b([0-9a-f]{8,32}):[0-9a-f]{8,16}:[0-9a-f]{1,16}:[0-9a-f]{1,2}\b`, // uber-trace-id
		`\bb3`+assignment+`([0-9a-f]{32}|[0-9a-f]{16})-[0-9a-f]{16}\b`,
		`/traces?/([0-9a-f]{1,32})(?:\.\.\.[0-9a-f]+)?(?:$|[^-0-9a-z])`, // Jaeger, Zipkin and Tempo's API
		`/traces?/[0-9a-f]+\.\.\.([0-9a-f]{1,32})\b`,                    // the second trace of a comparison
		`"query"`+assignment+`([0-9a-f]{12,32})"`,                       // Grafana
		traceKey+`([0-9a-f]{12,32})\b`,
		traceKey+uuid,
	),
	compile(`\b(?:0x)?([0-9a-f]{32})\b`),
	compile(`\b(?:0x)?([0-9a-f]{28,31})\b`, traceKey+`([0-9a-f]{1,11})\b`), // without its leading zeros
	compile(`span[-. ]?id` + assignment + `([0-9a-f]{16})\b`),
	compile(`\b([0-9a-f]{16})-[0-9a-f]{16}\b`), // the value of a b3 header, with a trace id of 64 bits
	compile(`\b(?:0x)?([0-9a-f]{16})\b`),
	compile(`\b` + uuid),
	compile(`^[^-0-9a-z]*(?:0x)?([0-9a-f]{1,32})[^0-9a-z]*$`),
}

func compile(patterns ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(pattern)
	}
	return compiled
}

// ParseID finds the one trace id in text, such as a header, a URL or a line of a log.
// If there is none it takes the one span id. It fails if there are several.
func ParseID(text string) (ID, error) {
	normal := normalise(text)
	for _, patterns := range idPatterns {
		switch ids := findIDs(normal, patterns); len(ids) {
		case 0:
		case 1:
			return ids[0], nil
		default:
			return ID{}, fmt.Errorf("%.100q holds %d ids, among them %v and %v; give just one", text, len(ids), ids[0], ids[1])
		}
	}
	return ID{}, fmt.Errorf("%.100q holds no trace id (up to 32 hex digits, not all 0) and no span id (up to 16)", text)
}

// findIDs returns the distinct ids that the patterns match.
func findIDs(text string, patterns []*regexp.Regexp) (ids []ID) {
	for _, pattern := range patterns {
		for _, groups := range pattern.FindAllStringSubmatch(text, -1) {
			var id ID
			valid := payload.DecodeID(id[:], strings.Join(groups[1:], ""))
			if valid && id != (ID{}) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

var (
	percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// separator is a terminal's colour, an escape in a quoted string, or an underscore.
	separator = regexp.MustCompile(`\x1b\[[0-9;]*m|\\u[0-9a-f]{4}|\\[nrt]?|_`)
	// datadogHeader gives the low half of a trace id, in decimal.
	datadogHeader = regexp.MustCompile(`x-datadog-trace-id` + assignment + `(\d+)\b`)
)

// normalise returns text in lower case, with nothing left that runs into an id's digits.
func normalise(text string) string {
	for range 2 { // a URL inside a login URL is escaped twice
		text = percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
			plain, _ := url.PathUnescape(escape) // the pattern has checked it
			return plain
		})
	}
	text = strings.ReplaceAll(text, `\"`, `"`)
	text = separator.ReplaceAllString(strings.ToLower(text), " ")
	return datadogHeader.ReplaceAllStringFunc(text, func(header string) string {
		low, err := strconv.ParseUint(datadogHeader.FindStringSubmatch(header)[1], 10, 64)
		if err != nil {
			return header
		}
		return fmt.Sprintf("%016x", low)
	})
}
