package view

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// maxErrorBytes cuts an error's message, and maxErrors caps those that a group lists.
const maxErrorBytes, maxErrors = 200, 3

// diedMessage stands for the error of a node that a crash left open. The crash may have begun in another request.
const diedMessage = "it was still open when its process died"

// failure returns the deepest node that failed, if the request failed or a part of it was kept for an error.
// Where the error was handed up to the top, it is the one that this began in.
func (h *hearing) failure() int32 {
	if h.nodes[0].Is(profile.Failed) {
		handedUp, last := make([]bool, len(h.nodes)), int32(0)
		for i, n := range h.nodes {
			if handedUp[i] = n.Is(profile.Failed) && (i == 0 || handedUp[n.above]); handedUp[i] {
				last = int32(i)
			}
		}
		return last
	}
	kept := slices.IndexFunc(h.nodes, func(n node) bool { return n.Is(profile.Kept) && n.Detail.Get(keptKey) == keep.RuleError })
	if kept < 0 {
		return profile.None
	}
	for i, n := range slices.Backward(h.nodes) {
		if n.Is(profile.Failed) {
			return int32(i)
		}
	}
	return int32(kept)
}

// diedIn returns the last to begin of the nodes that a crash left open, or None.
func (h *hearing) diedIn() int32 {
	died, last := make([]bool, len(h.nodes)), profile.None
	for i, n := range h.nodes {
		if n.Is(profile.Kept) {
			died[i] = n.Detail.Get(keptKey) == keep.RuleCrash
		} else {
			died[i] = i > 0 && died[n.above] && n.Clipped
		}
		if died[i] && (last == profile.None || n.Start >= h.nodes[last].Start) {
			last = int32(i)
		}
	}
	return last
}

// errorOf returns the start of what the node that failed says of its error, or "".
func (f *forest) errorOf(nodes []node, v *verdict) string {
	if v.crashed {
		return diedMessage
	}
	n := nodes[v.failure]
	message := n.Detail.Get("otel.status_description")
	for _, i := range f.marks.of(n.index) {
		message = cmp.Or(message, f.Marks[i].Detail.Get("exception.message"))
	}
	if status := cmp.Or(n.Detail.Get("http.response.status_code"), n.Detail.Get("http.status_code")); message == "" && status >= "400" {
		message = "HTTP " + status
	}
	if len(message) > maxErrorBytes {
		message = names.Prefix(message, maxErrorBytes) + "…"
	}
	return names.Printable(message)
}

// Errors of one kind differ only in words with digits, such as ids and ports, unless those are statuses.
var numbered, httpStatus = regexp.MustCompile(`[\w.-]*\d[\w.-]*`), regexp.MustCompile(`^[45]\d\d$`)

// commonErrors counts the members' errors by kind. It returns the commonest, each as its worst request has it.
func commonErrors(members []*member) []pageError {
	list, places := []pageError{}, map[string]int{}
	for _, m := range members {
		if m.message == "" {
			continue
		}
		kind := numbered.ReplaceAllStringFunc(m.message, httpStatus.FindString)
		if _, seen := places[kind]; !seen {
			places[kind], list = len(list), append(list, pageError{Message: m.message})
		}
		list[places[kind]].Count++
	}
	slices.SortStableFunc(list, func(a, b pageError) int { return b.Count - a.Count })
	return list[:min(len(list), maxErrors)]
}
