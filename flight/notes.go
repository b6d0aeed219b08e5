package flight

import (
	"slices"
	"strings"
	"time"
	"unsafe"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// maxCalls caps what is remembered for one fine range. It is well above the SDK's default limits.
const maxCalls = 2048

const (
	notesBytes = int(unsafe.Sizeof(notes{}))
	// callBytes covers a call, in a list that may be half empty.
	callBytes = 2 * int(unsafe.Sizeof(engine.SpanCall{}))
)

// notes records the calls on a fine range, which are replayed on its span if that is ever made.
type notes struct {
	// options are those that it started with, and calls what came after.
	options []trace.SpanStartOption
	calls   []engine.SpanCall
	// renamed is empty, and start and end are zero, unless they were given.
	renamed     string
	start, end  time.Time
	code        codes.Code
	description string
	bytes       int
	// unfinished says that the range was cut off.
	unfinished bool

	// made is set once the span is needed. A region gets notes only for that.
	made *madeSpan
}

// notesOf takes its own copy of the text, as the caps could not see what else that keeps alive.
func notesOf(start *engine.SpanStart) *notes {
	config := &start.Config
	n := &notes{start: config.Timestamp(), bytes: notesBytes}
	if list := attrs.Detached(config.Attributes()); len(list) > 0 {
		n.options = append(n.options, trace.WithAttributes(list...))
		n.bytes += callBytes + attrs.Size(list)
	}
	if links := slices.Clone(config.Links()); len(links) > 0 {
		for i, l := range links {
			links[i] = trace.Link{SpanContext: attrs.DetachedContext(l.SpanContext), Attributes: attrs.Detached(l.Attributes)}
			n.bytes += callBytes + attrs.StateSize(l.SpanContext.TraceState()) + attrs.Size(links[i].Attributes)
		}
		n.options = append(n.options, trace.WithLinks(links...))
	}
	if kind := config.SpanKind(); kind != trace.SpanKindUnspecified {
		n.options = append(n.options, trace.WithSpanKind(kind))
	}
	return n
}

// note remembers a call on a fine range, if there is room.
func (r *request) note(n *notes, call *engine.SpanCall) {
	size := len(call.Text) + attrs.Size(slices.Clip(call.Attributes)) + attrs.StateSize(call.Link.TraceState())
	replaced, listed := 0, false
	switch call.Kind {
	case engine.SetEndTime:
		n.end = call.Time
		return
	case engine.SetStatus:
		if call.Code < n.code {
			return
		}
		n.code, replaced = call.Code, len(n.description)
	case engine.SetName:
		replaced = len(n.renamed)
	default:
		size, listed = size+callBytes, true
	}
	if listed && len(n.calls) == maxCalls || !r.charge(size) {
		r.extras().dropped.calls++
		return
	}
	r.refund(replaced)
	n.bytes += size - replaced
	call.Text = strings.Clone(call.Text)
	switch {
	case listed:
		call.Attributes, call.Link = attrs.Detached(call.Attributes), attrs.DetachedContext(call.Link)
		n.calls = append(n.calls, *call)
	case call.Kind == engine.SetName:
		n.renamed = call.Text
	default:
		n.description = call.Text
	}
}

// replayOn makes the calls on a span.
func (n *notes) replayOn(span trace.Span) {
	for _, call := range n.calls {
		switch call.Kind {
		case engine.AddEvent:
			span.AddEvent(call.Text, trace.WithTimestamp(call.Time), trace.WithAttributes(call.Attributes...))
		case engine.AddLink:
			span.AddLink(trace.Link{SpanContext: call.Link, Attributes: call.Attributes})
		default:
			span.SetAttributes(call.Attributes...)
		}
	}
	span.SetStatus(n.code, n.description)
	if n.renamed != "" {
		span.SetName(n.renamed)
	}
	if n.unfinished {
		span.SetAttributes(keep.Unfinished)
	}
}

// name returns what a range with no span is called now.
func (e *entry) name() string {
	if e.notes != nil && e.notes.renamed != "" {
		return e.notes.renamed
	}
	return e.label.Text
}
