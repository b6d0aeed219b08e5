package bridge

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// The methods here tell observers of a fine range's events, in the form that the SDK would
// give them. For any other range, the SDK has them.

func (s *span) isObservedFine() bool { return s.Span == inert && s.rng.Observed() }

func (s *span) noteEvent(name string, opts []trace.EventOption) {
	if s.isObservedFine() {
		config := trace.NewEventConfig(opts...)
		s.rng.Update(engine.SpanCall{Kind: engine.AddEvent, Text: name, Attributes: config.Attributes(), Time: config.Timestamp()})
	}
}

func (s *span) noteError(err error, opts []trace.EventOption) {
	if s.isObservedFine() {
		config := trace.NewEventConfig(opts...)
		message, _ := errorText(err)
		s.noteException(config.Timestamp(), config.Attributes(), reflect.TypeOf(err), message, config.StackTrace())
	}
}

func (s *span) notePanic(value any, opts []trace.SpanEndOption) {
	if s.isObservedFine() {
		config := trace.NewSpanEndConfig(opts...)
		s.noteException(time.Now(), nil, reflect.TypeOf(value), fmt.Sprint(value), config.StackTrace())
	}
	s.rng.Fail()
}

func (s *span) noteException(at time.Time, attrs []attribute.KeyValue, kind reflect.Type, message string, withStack bool) {
	name := kind.String()
	if kind.Name() != "" {
		name = kind.PkgPath() + "." + kind.Name()
	}
	attrs = append(attrs, attribute.String("exception.type", name), attribute.String("exception.message", message))
	if withStack {
		attrs = append(attrs, attribute.String("exception.stacktrace", string(debug.Stack())))
	}
	s.rng.Update(engine.SpanCall{Kind: engine.AddEvent, Text: "exception", Attributes: attrs, Time: at})
}

func (s *span) noteEndTime(opts []trace.SpanEndOption) {
	if config := trace.NewSpanEndConfig(opts...); !config.Timestamp().IsZero() {
		s.rng.Update(engine.SpanCall{Kind: engine.SetEndTime, Time: config.Timestamp()})
	}
}
