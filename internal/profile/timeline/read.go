package timeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/jsonwalk"
)

// The ways in which [Read] refuses a file.
var (
	ErrNotTimeline  = errors.New("not a Chrome timeline")
	ErrCutShort     = errors.New("the timeline is cut short")
	ErrLaterVersion = errors.New("the timeline is of a later version")
	ErrDamaged      = errors.New("the timeline is damaged")
)

// header is the otherData of a timeline of ours.
type header struct {
	Began  time.Time          `json:"began"`
	Notes  []string           `json:"notes"`
	Length time.Duration      `json:"length_ns"`
	Memory *profile.MemoryUse `json:"memory"`
	// Ranges is nil if the file stores no guards or parents.
	Ranges *int `json:"ranges"`
}

// Read returns the profile in any program's timeline. It takes one event at a time, and keeps
// about 80 bytes for a range. Counters are not read.
func Read(from io.Reader) (*profile.Profile, error) { return read(from, false) }

// ReadDetails is like [Read], but also keeps the args of each range and mark.
func ReadDetails(from io.Reader) (*profile.Profile, error) { return read(from, true) }

func read(from io.Reader, details bool) (*profile.Profile, error) {
	r := reader{Walker: jsonwalk.New(bufio.NewReaderSize(from, 1<<16)), collector: newCollector(), details: details}
	if err := r.file(); err != nil {
		return nil, r.explain(err)
	}
	if r.header != nil {
		return r.collector.finishOurs(r.header), nil
	}
	base, _ := r.base.In(time.Nanosecond)
	return r.collector.finishForeign(base), nil
}

type reader struct {
	jsonwalk.Walker
	collector *collector
	details   bool
	// header is nil unless the file has proved to be ours.
	header *header
	// base is the time of day from which PyTorch counts.
	base jsonwalk.Time
	// sawEvents says that the file has proved to be a timeline, and isList that it is only its events.
	sawEvents, isList bool
	events            int
	current           event
	// badEvent is the first event that we would not have written, kept until the header says whose file it is.
	badEvent error
}

func (r *reader) file() error {
	err := r.Value(r.member, func() error {
		r.isList = true
		return r.event()
	})
	// The format lets a bare list go unclosed, for a program that cannot write at its end.
	if r.isList && r.sawEvents && jsonwalk.CutShort(err) {
		r.collector.p.Notes = append(r.collector.p.Notes, "The timeline's list is not closed, so its end may be missing.")
		return nil
	}
	if err != nil {
		return err
	}
	switch atEnd, err := r.AtEnd(); {
	case !r.sawEvents && r.header == nil:
		return ErrNotTimeline
	case !r.sawEvents:
		return fmt.Errorf("%w: it has no traceEvents", ErrDamaged)
	case err != nil:
		return err // such as that a compressed file lacks its checksum
	case !atEnd:
		return fmt.Errorf("%w: more follows its end; give each timeline a file of its own", ErrDamaged)
	case r.header != nil:
		return r.badEvent
	default:
		return nil
	}
}

func (r *reader) member(key string) error {
	switch key {
	case "otherData":
		return r.readHeader()
	case "baseTimeNanoseconds":
		return r.Decode(&r.base)
	case "traceEvents":
		r.sawEvents = true
		return r.List(r.event)
	default:
		return r.Skip()
	}
}

// readHeader looks at the version first, as a later one may change anything else.
func (r *reader) readHeader() error {
	var raw json.RawMessage
	if err := r.Decode(&raw); err != nil {
		return err
	}
	var origin struct {
		Generator string  `json:"generator"`
		Version   float64 `json:"version"`
	}
	_ = json.Unmarshal(raw, &origin) // a field of another type stays zero
	switch {
	case origin.Generator != generator:
		return nil
	case origin.Version > Version:
		return fmt.Errorf("%w, %g, and this rangebridge reads up to %d; install a newer one", ErrLaterVersion, origin.Version, Version)
	case origin.Version != Version:
		return fmt.Errorf("%w: otherData.version is not a number from 1", ErrDamaged)
	}
	r.header = &header{}
	if err := json.Unmarshal(raw, r.header); err != nil {
		return fmt.Errorf("%w: in otherData: %w", ErrDamaged, err)
	}
	return nil
}

func (r *reader) event() error {
	e := &r.current
	*e = event{Args: arguments{Parent: profile.None}}
	err := r.decode(e)
	if err != nil && !jsonwalk.WrongType(err) {
		return err
	}
	r.events++
	if r.sawEvents = r.sawEvents || e.Phase != ""; !r.sawEvents {
		return ErrNotTimeline
	}
	if err = cmp.Or(err, r.collector.add(e)); err != nil && r.badEvent == nil {
		r.badEvent = fmt.Errorf("%w: in event %d: %w", ErrDamaged, r.events, err)
	}
	return nil
}

func (r *reader) decode(e *event) error {
	if !r.details {
		return r.Decode(e)
	}
	whole := struct {
		*event
		Args json.RawMessage `json:"args"`
	}{event: e}
	if err := r.Decode(&whole); err != nil || len(whole.Args) <= len("{}") {
		return err
	}
	e.detail = &profile.Detail{Arguments: whole.Args}
	return json.Unmarshal(whole.Args, &e.Args)
}

// explain turns the decoder's errors into ours.
func (r *reader) explain(err error) error {
	switch {
	case errors.Is(err, ErrDamaged):
		return err
	case jsonwalk.CutShort(err):
		return fmt.Errorf("%w, after %d ranges; copy or download it again", ErrCutShort, len(r.collector.laneOf))
	case jsonwalk.Malformed(err) && r.header == nil && !r.sawEvents:
		return fmt.Errorf("%w (near byte %d: %w)", ErrNotTimeline, r.InputOffset(), err)
	case jsonwalk.Malformed(err):
		return fmt.Errorf("%w near byte %d: %w", ErrDamaged, r.InputOffset(), err)
	default:
		return err
	}
}
