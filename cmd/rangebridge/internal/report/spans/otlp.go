package spans

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/jsonwalk"
)

// ReadOTLP reads OTLP JSON: any number of exports, on a line each or indented, among any other
// text. It reads a damaged export as far as it can, notes that, and goes on with the next.
// With details, it keeps the attributes.
func ReadOTLP(from io.Reader, details bool) (*profile.Profile, error) {
	b, file := newBuilder(details), newExports(from)
	var damaged, firstDamaged int64
	var firstFault error
	for rest := io.Reader(file); file.next(rest); {
		line, w := file.line, jsonwalk.New(file)
		fault := w.List(func() error { return b.readResource(w) })
		rest = w.Rest()
		if file.failed = fault != nil; file.failed {
			damaged, firstDamaged, firstFault = damaged+1, cmp.Or(firstDamaged, line), cmp.Or(firstFault, fault)
		}
	}
	cutShort := !file.endsWhole() || errors.Is(file.err, io.ErrUnexpectedEOF)
	switch {
	case !jsonwalk.CutShort(file.err):
		return nil, file.err
	case damaged > 0 && len(b.p.Ranges) == 0:
		return nil, fmt.Errorf("the export on line %d is cut short or damaged, before any whole span: %w", firstDamaged, firstFault)
	case cutShort:
		b.p.Notes = append(b.p.Notes, "The last line is cut short, as by a crash. All the whole spans were read.")
	}
	if file.failed {
		damaged--
	}
	b.p.Note(damaged, fmt.Sprintf("Exports that are cut short or damaged, from line %d on, and were read only in part", firstDamaged))
	b.p.Note(file.otherLines, "Lines that are not OTLP spans, which are passed over")
	return b.finish()
}

func (b *builder) readResource(w jsonwalk.Walker) error {
	var resource struct{ Attributes keyValues }
	first := len(b.p.Ranges)
	err := w.Object(func(key string) error {
		switch key {
		case "resource":
			return w.Decode(&resource)
		case "scopeSpans", "instrumentationLibrarySpans":
			return w.List(func() error { return b.readScope(w) })
		default:
			return w.Skip()
		}
	})
	process := profile.Detail{Attributes: resource.Attributes.list()}
	b.place(first, process.Get("service.name"), process.Attributes)
	return err
}

func (b *builder) readScope(w jsonwalk.Walker) error {
	var scope struct{ Name string }
	return w.Object(func(key string) error {
		switch key {
		case "scope", "instrumentationLibrary":
			return w.Decode(&scope)
		case "spans":
			return w.List(func() error { return b.readSpan(w, scope.Name) })
		default:
			return w.Skip()
		}
	})
}

type otlpSpan struct {
	TraceID    string        `json:"traceId"`
	SpanID     string        `json:"spanId"`
	ParentID   string        `json:"parentSpanId"`
	Name       string        `json:"name"`
	Kind       enum          `json:"kind"`
	Start      jsonwalk.Time `json:"startTimeUnixNano"`
	End        jsonwalk.Time `json:"endTimeUnixNano"`
	Attributes keyValues     `json:"attributes"`
	Events     []struct {
		Name       string        `json:"name"`
		Time       jsonwalk.Time `json:"timeUnixNano"`
		Attributes keyValues     `json:"attributes"`
	} `json:"events"`
	Links []struct {
		TraceID    string    `json:"traceId"`
		SpanID     string    `json:"spanId"`
		Attributes keyValues `json:"attributes"`
	} `json:"links"`
	Status struct {
		Code    enum   `json:"code"`
		Message string `json:"message"`
	} `json:"status"`
}

// enum is a number or, from protobuf's own encoders, a name.
type enum string

func (e *enum) UnmarshalJSON(text []byte) error {
	*e = enum(strings.Trim(string(text), `"`))
	return nil
}

var kindNames = map[enum]string{
	"2": "server", "SPAN_KIND_SERVER": "server", "3": "client", "SPAN_KIND_CLIENT": "client",
	"4": "producer", "SPAN_KIND_PRODUCER": "producer", "5": "consumer", "SPAN_KIND_CONSUMER": "consumer",
}

func (b *builder) readSpan(w jsonwalk.Walker, scope string) error {
	var o otlpSpan
	if err := w.Decode(&o); err != nil && !jsonwalk.WrongType(err) {
		return err
	}
	s := span{
		ids: idsOf(o.TraceID, o.SpanID, o.ParentID), name: o.Name, scope: scope, attributes: o.Attributes.list(),
		failed: o.Status.Code == "2" || o.Status.Code == "STATUS_CODE_ERROR",
	}
	s.start, _ = o.Start.In(time.Nanosecond)
	s.end, _ = o.End.In(time.Nanosecond)
	if kind := kindNames[o.Kind]; kind != "" {
		s.attributes = append(s.attributes, profile.Attribute{Key: kindKey, Value: kind})
	}
	if o.Status.Message != "" {
		s.attributes = append(s.attributes, profile.Attribute{Key: statusKey, Value: o.Status.Message})
	}
	for _, e := range o.Events {
		at, _ := e.Time.In(time.Nanosecond)
		s.marks = append(s.marks, profile.Mark{Name: e.Name, At: at, Detail: b.detail(e.Attributes.list())})
	}
	for _, l := range o.Links {
		s.marks = append(s.marks, profile.Mark{Name: payload.MarkLink, Link: idsOf(l.TraceID, l.SpanID, ""), Detail: b.detail(l.Attributes.list())})
	}
	b.add(&s)
	return nil
}

type keyValues []struct {
	Key   string   `json:"key"`
	Value anyValue `json:"value"`
}

func (kvs keyValues) list() []profile.Attribute {
	list := make([]profile.Attribute, len(kvs))
	for i := range kvs {
		list[i] = profile.Attribute{Key: kvs[i].Key, Value: kvs[i].Value.text()}
	}
	return list
}

type anyValue struct {
	String string                       `json:"stringValue"`
	Bytes  string                       `json:"bytesValue"`
	Int    json.RawMessage              `json:"intValue"`
	Double json.RawMessage              `json:"doubleValue"`
	Bool   json.RawMessage              `json:"boolValue"`
	Array  *struct{ Values []anyValue } `json:"arrayValue"`
	Map    *struct{ Values keyValues }  `json:"kvlistValue"`
}

func (v *anyValue) text() string {
	if v.Array != nil || v.Map != nil {
		return string(v.appendTo(nil))
	}
	return v.String + v.Bytes + profile.Text(v.Int) + profile.Text(v.Double) + profile.Text(v.Bool)
}

// appendTo writes a value much as JSON would.
func (v *anyValue) appendTo(b []byte) []byte {
	separate := func(i int) {
		if i > 0 {
			b = append(b, ", "...)
		}
	}
	switch {
	case v.Array != nil:
		b = append(b, '[')
		for i := range v.Array.Values {
			separate(i)
			b = v.Array.Values[i].appendTo(b)
		}
		return append(b, ']')
	case v.Map != nil:
		b = append(b, '{')
		for i, kv := range v.Map.Values {
			separate(i)
			b = kv.Value.appendTo(append(strconv.AppendQuote(b, kv.Key), ": "...))
		}
		return append(b, '}')
	case v.Int != nil || v.Double != nil || v.Bool != nil:
		return append(b, v.text()...)
	default:
		return strconv.AppendQuote(b, v.text())
	}
}
