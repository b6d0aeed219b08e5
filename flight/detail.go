package flight

import (
	"slices"
	"time"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// maxItems caps a span's attributes, its events and its links. It is well above the SDK's
// default limits, which apply when the span is sent.
const maxItems = 1024

// detail is what was said to a span that the SDK did not record.
type detail struct {
	name  string
	scope *engine.Scope
	// start and end are zero unless the caller gave them.
	start, end   time.Time
	attributes   []attribute.KeyValue
	events       []event
	links        []trace.Link
	description  string
	code         codes.Code
	kind         trace.SpanKind
	parent       [8]byte
	remoteParent bool
	// bytes is what the request was charged for it.
	bytes int
}

type event struct {
	name       string
	at         time.Time
	attributes []attribute.KeyValue
}

const (
	detailBytes = int(unsafe.Sizeof(detail{}))
	// itemBytes covers an event or a link, in a list that may be half empty.
	itemBytes = 2 * int(unsafe.Sizeof(trace.Link{}))
)

// init takes only the name and the start time, unless whole is set.
func (d *detail) init(e *engine.Event, start *engine.SpanStart, whole bool) {
	d.name, d.start, d.bytes = start.Name, start.Config.Timestamp(), detailBytes+len(start.Name)
	if !whole {
		return
	}
	d.scope, d.kind, d.parent, d.remoteParent = start.Scope, start.Config.SpanKind(), e.IDs.Parent, start.RemoteParent
	d.attributes, d.links = slices.Clip(start.Config.Attributes()), slices.Clip(start.Config.Links())
	d.bytes += attrs.Size(d.attributes)
	for _, link := range d.links {
		d.bytes += itemBytes + attrs.Size(link.Attributes)
	}
}

func (d *detail) failed() bool { return d.code == codes.Error }

func sizeOfCall(call *engine.SpanCall) int {
	size := len(call.Text) + attrs.Size(slices.Clip(call.Attributes))
	switch call.Kind {
	case engine.AddEvent, engine.AddLink:
		size += itemBytes
	case engine.SetAttributes:
		size += len(call.Attributes) * int(unsafe.Sizeof(attribute.KeyValue{})) // the list may be half empty
	default:
	}
	return size
}

// apply does what the SDK would, and returns the bytes of what that replaced.
func (d *detail) apply(call *engine.SpanCall) (freed int) {
	switch call.Kind {
	case engine.SetName:
		freed, d.name = len(d.name), call.Text
	case engine.SetStatus:
		freed = len(call.Text)
		if call.Code >= d.code {
			freed, d.code, d.description = len(d.description), call.Code, call.Text
		}
	case engine.SetEndTime:
		d.end = call.Time
	case engine.SetAttributes:
		d.attributes = append(d.attributes, call.Attributes...)
		if len(d.attributes) > 2*maxItems {
			freed = d.compactAttributes()
		}
	case engine.AddEvent:
		d.events = append(d.events, event{call.Text, call.Time, slices.Clip(call.Attributes)})
		if len(d.events) > maxItems {
			freed = itemBytes + len(d.events[0].name) + attrs.Size(d.events[0].attributes)
			d.events[0], d.events = event{}, d.events[1:]
		}
	case engine.AddLink:
		d.links = append(d.links, trace.Link{SpanContext: call.Link, Attributes: slices.Clone(call.Attributes)})
		if len(d.links) > maxItems {
			freed = itemBytes + attrs.Size(d.links[0].Attributes)
			d.links = d.links[1:]
		}
	}
	freed = min(freed, d.bytes)
	d.bytes -= freed
	return freed
}

// compactAttributes keeps the first keys, each with its last value, and returns the bytes saved.
func (d *detail) compactAttributes() int {
	var kept []attribute.KeyValue
	at := map[attribute.Key]int{}
	for _, kv := range d.attributes {
		if i, seen := at[kv.Key]; seen {
			kept[i] = kv
		} else if len(kept) < maxItems {
			at[kv.Key], kept = len(kept), append(kept, kv)
		}
	}
	size := func(list []attribute.KeyValue) int {
		return sizeOfCall(&engine.SpanCall{Kind: engine.SetAttributes, Attributes: list})
	}
	saved := size(d.attributes) - size(kept)
	d.attributes = kept
	return saved
}
