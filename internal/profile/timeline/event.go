package timeline

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/jsonwalk"
)

// event has the fields that are read, of any kind of event.
type event struct {
	Phase    string        `json:"ph"`
	Name     string        `json:"name"`
	Category string        `json:"cat"`
	Process  label         `json:"pid"`
	Thread   label         `json:"tid"`
	Start    jsonwalk.Time `json:"ts"`
	Duration jsonwalk.Time `json:"dur"`
	// ID or ScopedID pairs the two ends of an asynchronous slice.
	ID       label     `json:"id"`
	ScopedID label     `json:"id2"`
	Args     arguments `json:"args"`

	detail *profile.Detail
}

// label is a number or a string, which only has to be told from others.
type label string

func (l *label) UnmarshalJSON(text []byte) error {
	*l = label(bytes.Trim(text, `"`))
	return nil
}

type arguments struct {
	// Name is that of a process or a thread.
	Name string `json:"name"`
	// Correlation is what PyTorch gives to both a launch and its work, and Stream where that ran.
	Correlation label `json:"correlation"`
	Stream      label `json:"stream"`

	// The rest are ours.
	Trace      string `json:"trace_id"`
	Span       string `json:"span_id"`
	ParentSpan string `json:"parent_span_id"`
	LinkTrace  string `json:"link_trace_id"`
	LinkSpan   string `json:"link_span_id"`
	Sampled    bool   `json:"sampled"`
	OwnSpan    bool   `json:"own_span"`
	Clipped    bool   `json:"clipped"`
	Guard      string `json:"guard"`
	Parent     int32  `json:"parent"`
	Cycle      int64  `json:"cycle"`
}

func (a *arguments) ids() (ids payload.IDs, err error) {
	if a.Span == "" {
		return ids, nil
	}
	ids.Sampled, ids.Borrowed = a.Sampled, !a.OwnSpan
	err = cmp.Or(decodeID(ids.Trace[:], a.Trace), decodeID(ids.Span[:], a.Span), decodeID(ids.Parent[:], a.ParentSpan))
	return ids, err
}

func (a *arguments) link() (ids payload.IDs, err error) {
	err = cmp.Or(decodeID(ids.Trace[:], a.LinkTrace), decodeID(ids.Span[:], a.LinkSpan))
	return ids, err
}

func decodeID(id []byte, digits string) error {
	if digits != "" && !payload.DecodeID(id, digits) {
		return errors.New("an id is not hex of the right length")
	}
	return nil
}
