// Package request answers questions about the requests in a report or a timeline: what one
// of them did ([Tree]), and which were the slowest ([Slowest], [SlowestNamed]).
//
// An [Answer] can be written for people or as JSON.
package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// Answer is one request's tree, or a list of ranges.
type Answer struct {
	// Total is how many ranges there are, of which a list may hold only the slowest.
	Total  int     `json:"root_count"`
	Ranges []*Node `json:"ranges"`
	// Marks holds those of a tree's marks whose spans have no range in the report.
	Marks []Mark `json:"marks,omitempty"`
	// Notes says what in the report was left out, or found no parent.
	Notes []string `json:"notes,omitempty"`

	isTree bool
	// name is what a list's ranges are called, or "" if they are the roots.
	name             string
	severalProcesses bool
}

// Node is a range and what lies under it.
type Node struct {
	Name   string `json:"name"`
	Domain string `json:"domain,omitempty"`
	// Service is "" unless the file has several.
	Service string `json:"service,omitempty"`
	// TraceID is "" if the report has lost its trace ids.
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	// GoSpan is false for a native library's range, and for one above SOT_SPAN_LEVEL.
	// Its SpanID is then the one that import gives it.
	GoSpan  bool `json:"go_span"`
	Sampled bool `json:"sampled"`
	// Kept says that the flight recorder exported the request, sampled or not.
	Kept bool `json:"kept,omitempty"`
	// Start is the offset on Nsight's timeline.
	Start    time.Duration `json:"start_ns"`
	Duration time.Duration `json:"duration_ns"`
	// Self is the part of Duration that no child covers.
	Self time.Duration `json:"self_ns"`
	// Paused is the part of Duration for which the garbage collector stopped the program.
	Paused time.Duration `json:"gc_pause_ns,omitempty"`
	// Unclosed and BeganEarlier say that the range is cut at that end of the capture.
	Unclosed     bool `json:"unclosed,omitempty"`
	BeganEarlier bool `json:"began_earlier,omitempty"`
	// Cut says that it is Unclosed because a shutdown closed it early, and ends there.
	Cut bool `json:"cut_at_shutdown,omitempty"`
	// LengthUnknown says that only a window's mark tells of the range, so its times are 0.
	// LastSeen is then the time of that mark, or the last end of a range under it.
	LengthUnknown bool          `json:"length_unknown,omitempty"`
	LastSeen      time.Duration `json:"last_seen_ns,omitempty"`
	Process       int           `json:"pid"`
	Thread        int           `json:"tid"`
	// GPU is the device time launched in the range and its children, and Work is
	// what the range launched itself.
	GPU  time.Duration `json:"gpu_ns"`
	Work []*Work       `json:"device_work,omitempty"`
	// Failed says that the range recorded an error. Errors also counts its children's.
	Failed bool   `json:"error,omitempty"`
	Errors int    `json:"errors,omitempty"`
	Marks  []Mark `json:"marks,omitempty"`
	// Asked marks the span whose id was given.
	Asked bool   `json:"asked,omitempty"`
	URL   string `json:"jaeger_url,omitempty"`

	Children []*Node `json:"children,omitempty"`
	// Linked holds later spans that are linked to this one, such as its batch.
	Linked []*Node `json:"linked,omitempty"`
	// Serves counts the earlier spans linked to this one, such as a batch's members.
	Serves int `json:"serves,omitempty"`
}

// Work adds up the kernels, copies, memsets or graph replays of one name.
type Work struct {
	Name     string        `json:"name"`
	Activity string        `json:"activity"`
	Count    int           `json:"count"`
	Total    time.Duration `json:"total_ns"`
}

// Mark is an instant in a range.
type Mark struct {
	Name string `json:"name"`
	// Time is the offset on Nsight's timeline.
	Time time.Duration `json:"time_ns"`
}

// Tree returns the top ranges of the trace that id names, in order of start.
func Tree(ctx context.Context, r *nsight.Report, id nsight.ID) (*Answer, error) {
	trace, asked, err := r.Find(id)
	if err != nil {
		return nil, err
	}
	b, err := newBuilder(r, &Answer{isTree: true})
	if err != nil {
		return nil, err
	}
	b.trace = trace
	for _, i := range b.roots() {
		if r.TraceID(i) == trace {
			b.answer.Ranges = append(b.answer.Ranges, b.addTree(i))
		}
	}
	if len(b.answer.Ranges) == 0 {
		return nil, errors.New("that id belongs to CUDA work outside any range, or to a range outside the capture")
	}
	b.answer.Total = len(b.answer.Ranges)
	b.followLinks()
	if n := b.nodes[asked]; n != nil {
		n.Asked = true
	}
	return b.finish(ctx)
}

// Slowest lists up to limit top ranges. A Nsight report with ids gives only ranges
// that have them, as the rest are native ranges that found no parent.
func Slowest(ctx context.Context, r *nsight.Report, limit int) (*Answer, error) {
	b, err := newBuilder(r, &Answer{})
	if err != nil {
		return nil, err
	}
	onlyWithIDs := r.HasIDs() && !r.IsWindow()
	b.addSlowest(slices.DeleteFunc(b.roots(), func(i int32) bool { return onlyWithIDs && r.IDs(i) == nil }), limit)
	return b.finish(ctx)
}

// SlowestNamed lists up to limit ranges, at any depth, that began with a name or were
// last given it, with or without PyTorch's counters. Unless within is zero, it looks only
// in the trace that this id names.
func SlowestNamed(ctx context.Context, r *nsight.Report, name string, within nsight.ID, limit int) (*Answer, error) {
	b, err := newBuilder(r, &Answer{name: name})
	if err != nil {
		return nil, err
	}
	if within != (nsight.ID{}) {
		trace, _, err := r.Find(within)
		if err != nil {
			return nil, err
		}
		b.trace = trace
	}
	named, err := b.rangesNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	b.addSlowest(named, limit)
	return b.finish(ctx)
}

// maxSuggestions caps the similar names that an error offers.
const maxSuggestions = 5

// rangesNamed returns the ranges of a name in order of start, and fails if there is none.
func (b *builder) rangesNamed(ctx context.Context, name string) ([]int32, error) {
	r, renames := b.report, b.report.Renames(func([8]byte) bool { return true })
	want := func(i int32) bool {
		return r.Events[i].Kind == nsight.Range && b.isShown(i) && (b.trace == [16]byte{} || r.TraceID(r.Anchor(i)) == b.trace)
	}
	var named []int32
	var similar []string
	folded := strings.ToLower(strings.TrimSpace(name))
	err := r.Describe(ctx, want, func(i int32, d *nsight.Detail) error {
		shown := cmp.Or(renames[r.SpanID(i)], d.Name)
		operator, _ := pytorch.SplitName(shown)
		switch {
		case shown == name || d.Name == name || operator == name:
			named = append(named, i)
		case len(named) == 0 && len(similar) < maxSuggestions && strings.Contains(strings.ToLower(shown), folded):
			if !slices.Contains(similar, operator) {
				similar = append(similar, operator)
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(named) > 0:
		slices.SortFunc(named, r.ByStart)
		return named, nil
	case len(similar) > 0:
		return nil, fmt.Errorf("no range is named %.100q; similar names are %.100q", name, similar)
	default:
		return nil, fmt.Errorf("no range is named %.100q; run find with no --name to list what is there", name)
	}
}

// LinkToJaeger gives a URL to each top range whose trace the program exported some of.
func (a *Answer) LinkToJaeger(base string) {
	for _, n := range a.Ranges {
		if n.Sampled || n.holdsKept() {
			n.URL = base + "/trace/" + n.TraceID
		}
	}
}

// holdsKept reports whether a range, or any under it, was kept.
func (n *Node) holdsKept() bool { return n.Kept || slices.ContainsFunc(n.Children, (*Node).holdsKept) }
