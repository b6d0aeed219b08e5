package timeline

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// The ways in which [Read] refuses a file.
var (
	ErrNotOurs      = errors.New("not a timeline that rangebridge wrote")
	ErrCutShort     = errors.New("the timeline is cut short")
	ErrLaterVersion = errors.New("the timeline is of a later version")
	ErrDamaged      = errors.New("the timeline is damaged")
)

// header is otherData.
type header struct {
	Began time.Time `json:"began"`
	Notes []string  `json:"notes"`
	// The first release wrote none of the rest, and no guard or parent.
	Length time.Duration      `json:"length_ns"`
	Ranges *int               `json:"ranges"`
	Memory *profile.MemoryUse `json:"memory"`
}

// Read returns the profile in a timeline of any release. It takes one event at a time,
// and keeps about 80 bytes for a range. Attributes, counters and tracks are not read.
func Read(from io.Reader) (*profile.Profile, error) {
	source := bufio.NewReaderSize(from, 1<<16)
	r := reader{source: source, decoder: json.NewDecoder(source), collector: newCollector()}
	if err := r.file(); err != nil {
		return nil, r.explain(err)
	}
	return r.collector.finish(r.header), nil
}

type reader struct {
	source    io.Reader
	decoder   *json.Decoder
	collector *collector
	// header is nil until the file has proved to be ours.
	header    *header
	sawEvents bool
	// badEvent is the first fault in an event, kept until the header says whose file it is.
	badEvent error
}

func (r *reader) file() error {
	if err := r.expect('{'); err != nil {
		return err
	}
	for r.decoder.More() {
		key, err := r.decoder.Token()
		if err != nil {
			return err
		}
		switch key {
		case "otherData":
			err = r.readHeader()
		case "traceEvents":
			err = r.readEvents()
		default:
			err = r.decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	if err := r.expect('}'); err != nil {
		return err
	}
	switch err := r.skipSpace(); {
	case r.header == nil:
		return ErrNotOurs
	case !r.sawEvents:
		return fmt.Errorf("%w: it has no traceEvents", ErrDamaged)
	case err == nil:
		return fmt.Errorf("%w: more follows its end; give each timeline a file of its own", ErrDamaged)
	case !errors.Is(err, io.EOF):
		return err // such as that a compressed file lacks its checksum
	default:
		return r.badEvent
	}
}

// skipSpace reads up to the next byte that is not white space, or returns the error that came
// first. The decoder's More cannot serve: Go versions differ in what it says after a failed read.
func (r *reader) skipSpace() error {
	rest := bufio.NewReader(io.MultiReader(r.decoder.Buffered(), r.source))
	for {
		if b, err := rest.ReadByte(); err != nil || !strings.ContainsRune(" \t\r\n", rune(b)) {
			return err
		}
	}
}

// errShape says that the JSON is valid, but not laid out as a timeline.
var errShape = errors.New("an object or a list is missing")

func (r *reader) expect(bracket json.Delim) error {
	token, err := r.decoder.Token()
	if err == nil && token != bracket {
		return errShape
	}
	return err
}

// readHeader looks at the version first, as a later one may change anything else.
func (r *reader) readHeader() error {
	var raw json.RawMessage
	if err := r.decoder.Decode(&raw); err != nil {
		return err
	}
	var origin struct {
		Generator string  `json:"generator"`
		Version   float64 `json:"version"`
	}
	_ = json.Unmarshal(raw, &origin) // a field of another type stays zero
	switch {
	case origin.Generator != generator:
		return ErrNotOurs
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

func (r *reader) readEvents() error {
	if err := r.expect('['); err != nil {
		return err
	}
	r.sawEvents = true
	var e event
	for n := 1; r.decoder.More(); n++ {
		e = event{Args: arguments{Parent: profile.None}}
		err := r.decoder.Decode(&e)
		if err == nil {
			err = r.collector.add(&e)
		} else if !errors.As(err, new(*json.UnmarshalTypeError)) {
			return err
		}
		if err != nil && r.badEvent == nil {
			r.badEvent = fmt.Errorf("%w: in event %d: %w", ErrDamaged, n, err)
		}
	}
	return r.expect(']')
}

// explain turns the decoder's errors into ours.
func (r *reader) explain(err error) error {
	var syntax *json.SyntaxError
	malformed := errors.Is(err, errShape) || errors.As(err, &syntax)
	// From Go 1.27 on, the decoder tells some early ends apart only in its message.
	if syntax != nil && syntax.Error() == "unexpected end of JSON input" {
		err = io.ErrUnexpectedEOF
	}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w, after %d ranges; copy or download it again", ErrCutShort, r.collector.count())
	case malformed && r.header == nil:
		return ErrNotOurs
	case malformed:
		return fmt.Errorf("%w near byte %d: %w", ErrDamaged, r.decoder.InputOffset(), err)
	default:
		return err
	}
}
