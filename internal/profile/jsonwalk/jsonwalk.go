// Package jsonwalk steps through JSON that is too large to decode at once.
package jsonwalk

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// ErrShape says that the JSON is valid, but has something else where an object or a list belongs.
var ErrShape = errors.New("an object or a list is missing")

// Walker is a decoder that can visit the parts of a value. A visitor must consume its part.
type Walker struct {
	*json.Decoder
	source io.Reader
}

// New returns a Walker at the start of from.
func New(from io.Reader) Walker { return Walker{json.NewDecoder(from), from} }

// Object visits each member of the next value.
func (w Walker) Object(member func(key string) error) error { return w.Value(member, nil) }

// List visits each element of the next value.
func (w Walker) List(element func() error) error { return w.Value(nil, element) }

// Value is [Walker.Object] or [Walker.List], whichever fits the next value. A null is empty.
func (w Walker) Value(member func(key string) error, element func() error) error {
	token, err := w.Token()
	switch {
	case err != nil || token == nil:
		return err
	case token == json.Delim('{') && member != nil:
		element = func() error {
			key, err := w.Token()
			if name, ok := key.(string); ok {
				return member(name)
			}
			return err
		}
	case token != json.Delim('[') || element == nil:
		return ErrShape
	}
	for w.More() {
		if err := element(); err != nil {
			return err
		}
	}
	_, err = w.Token()
	return err
}

// Skip consumes the next value.
func (w Walker) Skip() error { return w.Decode(new(json.RawMessage)) }

// Rest returns what has not been consumed.
func (w Walker) Rest() io.Reader { return io.MultiReader(w.Buffered(), w.source) }

// AtEnd consumes the rest, and reports whether it was all white space. The decoder's More
// cannot serve: Go versions differ in what it says after a failed read.
func (w Walker) AtEnd() (bool, error) {
	for rest := bufio.NewReader(w.Rest()); ; {
		b, err := rest.ReadByte()
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		if err != nil || !strings.ContainsRune(" \t\r\n", rune(b)) {
			return false, err
		}
	}
}

// CutShort reports whether an error says that the text ended inside a value.
func CutShort(err error) bool {
	// From Go 1.27 on, the decoder tells some early ends apart only in its message.
	var syntax *json.SyntaxError
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, &syntax) && syntax.Error() == "unexpected end of JSON input"
}

// Malformed reports whether an error says that the text is not the JSON that was expected.
func Malformed(err error) bool {
	return errors.Is(err, ErrShape) || errors.As(err, new(*json.SyntaxError)) || WrongType(err)
}

// WrongType reports whether an error says only that a field had another type. The decoder has
// then read the other fields, and can go on.
func WrongType(err error) bool { return errors.As(err, new(*json.UnmarshalTypeError)) }
