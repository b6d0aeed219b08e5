package view

import (
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The types in this file are what the page's script is given. page/types.d.ts declares them for it.
// Times are in nanoseconds.

// dataVersion is the version of pageData.
const dataVersion = 1

type pageData struct {
	Version int      `json:"version"`
	Files   []string `json:"files"`
	Notes   []string `json:"notes"`
	// Began is in milliseconds since 1970, or 0 if the files have no date.
	Began  float64       `json:"began"`
	Length time.Duration `json:"length"`
	// Total counts the requests in the files, of which the page may hold only the worst.
	Total    int          `json:"total"`
	Troubles pageTroubles `json:"troubles"`
	Groups   []pageGroup  `json:"groups"`
	Texts    []string     `json:"texts"`
	// Resources has the attributes of each process.
	Resources []pairs `json:"resources"`
}

type pageTroubles struct {
	Slow       int `json:"slow"`
	Failed     int `json:"failed"`
	Contained  int `json:"contained"`
	Unfinished int `json:"unfinished"`
}

// text is an index into pageData.Texts, and 0 for "".
type text int

// pairs is keys and values in turn.
type pairs []text

type pageGroup struct {
	Name           string  `json:"name"`
	Service        string  `json:"service"`
	Outcome        outcome `json:"outcome"`
	Culprit        string  `json:"culprit"`
	CulpritService string  `json:"culpritService"`
	Peer           string  `json:"peer"`
	Why            string  `json:"why"`
	// WhyAt is the commonest line, and OtherLines counts the rest.
	WhyAt      string `json:"whyAt"`
	OtherLines int    `json:"otherLines"`
	// Failure names where their errors began, if they had any. Contained says that their tops did not fail.
	Failure        string      `json:"failure"`
	FailureService string      `json:"failureService"`
	Contained      bool        `json:"contained"`
	Errors         []pageError `json:"errors"`
	Unfinished     bool        `json:"unfinished"`

	Count   int           `json:"count"`
	Lost    time.Duration `json:"lost"`
	AtMost  bool          `json:"atMost"`
	Usual   time.Duration `json:"usual"`
	Longest time.Duration `json:"longest"`
	// Plot counts the requests that began in each part of the files' time.
	Plot     []int          `json:"plot"`
	Requests []*pageRequest `json:"requests"`
}

// pageError is a kind of error, with the message of one.
type pageError struct {
	Message string `json:"message"`
	Count   int    `json:"count"`
}

type pageRequest struct {
	// Key names it in a link.
	Key     string        `json:"key"`
	Trace   string        `json:"trace"`
	At      time.Duration `json:"at"`
	Outcome outcome       `json:"outcome"`
	Lost    time.Duration `json:"lost"`
	AtMost  bool          `json:"atMost"`
	Rule    string        `json:"rule"`
	// Orphan says that its parent is not in the files.
	Orphan bool `json:"orphan"`
	// Snapshot is its number if it is one, and Earlier has those that it replaced.
	Snapshot string         `json:"snapshot"`
	Earlier  []*pageRequest `json:"earlier,omitempty"`
	// Compared counts the requests that were taken as usual.
	Compared int     `json:"compared"`
	Chain    []blame `json:"chain,omitempty"`
	Failure  int32   `json:"failure"`
	Error    string  `json:"error"`
	// Rows has each after the one above it. LeftOut counts those that there was no room for, and
	// Dropped those that the recorder did not send.
	Rows    []pageRow `json:"rows"`
	LeftOut int       `json:"leftOut"`
	Dropped int       `json:"dropped"`
}

// pageRow is a range, a piece of device work, or what was inferred of a range.
type pageRow struct {
	Above int32 `json:"above"`
	Name  text  `json:"name"`
	// Like is what like calls share, if that is not the name.
	Like    text `json:"like,omitempty"`
	Service text `json:"service,omitempty"`
	// Kind is "gpu", "inferred" or "native", or "" for any other range.
	Kind string `json:"kind,omitempty"`
	Tie  tie    `json:"tie,omitempty"`
	Span string `json:"span,omitempty"`
	// Trace is set where that is not the request's.
	Trace string `json:"trace,omitempty"`
	// Start counts from that of the request.
	Start      time.Duration `json:"start"`
	Length     time.Duration `json:"length"`
	Self       time.Duration `json:"self,omitempty"`
	Usual      time.Duration `json:"usual,omitempty"`
	Critical   bool          `json:"critical,omitempty"`
	Failed     bool          `json:"failed,omitempty"`
	Unfinished bool          `json:"unfinished,omitempty"`
	Attributes pairs         `json:"attributes,omitempty"`
	Events     []pageEvent   `json:"events,omitempty"`
	// Resource is an index into pageData.Resources, whose first is empty.
	Resource int `json:"resource,omitempty"`
}

// pageEvent is an event or, if it has a trace, a link.
type pageEvent struct {
	Name       text          `json:"name"`
	At         time.Duration `json:"at"`
	Trace      string        `json:"trace,omitempty"`
	Span       string        `json:"span,omitempty"`
	Attributes pairs         `json:"attributes,omitempty"`
}

// maxValueBytes cuts the value of an attribute.
const maxValueBytes = 16 << 10

// shown returns a name with nothing in it that could hide or reorder the text around it.
func shown(name string) string { return names.Printable(names.Clean(name)) }

// optional is like shown, but leaves "" as it is.
func optional(name string) string {
	if name == "" {
		return ""
	}
	return shown(name)
}

// shownValue keeps the lines and the tabs of a value, such as a stack.
func shownValue(value string) string {
	if len(value) > maxValueBytes {
		value = names.Prefix(value, maxValueBytes) + "…"
	}
	var out strings.Builder
	for {
		end := strings.IndexAny(value, "\n\t")
		if end < 0 {
			return out.String() + names.Printable(value)
		}
		out.WriteString(names.Printable(strings.TrimSuffix(value[:end], "\r")))
		out.WriteByte(value[end])
		value = value[end+1:]
	}
}
