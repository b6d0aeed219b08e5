package spans

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/jsonwalk"
)

// ReadJaeger reads what Jaeger's page downloads, or any of the traces in that. With details, it
// keeps the tags.
func ReadJaeger(from io.Reader, details bool) (*profile.Profile, error) {
	b, w := newBuilder(details), jsonwalk.New(from)
	err := b.readTraces(w, 0)
	for err == nil && w.More() { // downloads that were joined
		err = b.readTraces(w, 0)
	}
	if err == nil {
		_, err = w.AtEnd()
	}
	switch {
	case jsonwalk.CutShort(err):
		return nil, fmt.Errorf("the Jaeger download is cut short, after %d spans; download it again", len(b.p.Ranges))
	case jsonwalk.Malformed(err):
		return nil, fmt.Errorf("the Jaeger download is damaged near byte %d: %w", w.InputOffset(), err)
	case err != nil:
		return nil, err
	default:
		return b.finish()
	}
}

// readTraces reads a trace, a list of them, or an object with either as its data.
func (b *builder) readTraces(w jsonwalk.Walker, depth int) error {
	const deepest = 3
	if depth > deepest {
		return jsonwalk.ErrShape
	}
	var spans []*jaegerSpan
	var processes map[string]jaegerProcess
	inner := func() error { return b.readTraces(w, depth+1) }
	err := w.Value(func(key string) error {
		switch key {
		case "data":
			return inner()
		case "spans":
			return w.List(func() error {
				spans = append(spans, &jaegerSpan{})
				return w.Decode(spans[len(spans)-1])
			})
		case "processes":
			return w.Decode(&processes)
		default:
			return w.Skip()
		}
	}, inner)
	if err != nil {
		return err
	}
	// Each process is described once, however many spans it has.
	slices.SortStableFunc(spans, func(x, y *jaegerSpan) int { return cmp.Compare(x.ProcessID, y.ProcessID) })
	first := len(b.p.Ranges)
	for i, s := range spans {
		b.addJaeger(s)
		process, listed := processes[s.ProcessID]
		if !listed {
			process = s.Process
		}
		if !listed || i+1 == len(spans) || spans[i+1].ProcessID != s.ProcessID {
			b.place(first, process.Service, process.Tags.list())
			first = len(b.p.Ranges)
		}
	}
	return nil
}

type jaegerSpan struct {
	TraceID    string            `json:"traceID"`
	SpanID     string            `json:"spanID"`
	ParentID   string            `json:"parentSpanID"`
	Name       string            `json:"operationName"`
	References []jaegerReference `json:"references"`
	Start      jsonwalk.Time     `json:"startTime"`
	Duration   jsonwalk.Time     `json:"duration"`
	Tags       jaegerTags        `json:"tags"`
	Logs       []struct {
		Time   jsonwalk.Time `json:"timestamp"`
		Fields jaegerTags    `json:"fields"`
	} `json:"logs"`
	ProcessID string        `json:"processID"`
	Process   jaegerProcess `json:"process"`
}

type jaegerReference struct {
	Type    string `json:"refType"`
	TraceID string `json:"traceID"`
	SpanID  string `json:"spanID"`
}

type jaegerProcess struct {
	Service string     `json:"serviceName"`
	Tags    jaegerTags `json:"tags"`
}

type jaegerTags []struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

func (tags jaegerTags) list() []profile.Attribute {
	list := make([]profile.Attribute, len(tags))
	for i, tag := range tags {
		list[i] = profile.Attribute{Key: tag.Key, Value: profile.Text(tag.Value)}
	}
	return list
}

func (b *builder) addJaeger(j *jaegerSpan) {
	tags := profile.Detail{Attributes: j.Tags.list()}
	s := span{
		ids: idsOf(j.TraceID, j.SpanID, j.ParentID), name: j.Name, attributes: tags.Attributes,
		scope:  cmp.Or(tags.Get("otel.scope.name"), tags.Get("otel.library.name")),
		failed: tags.Get("error") == "true" || tags.Get("otel.status_code") == "ERROR",
	}
	s.start, _ = j.Start.In(time.Microsecond)
	length, _ := j.Duration.In(time.Microsecond)
	s.end = s.start + length

	// The parent is the first reference within the trace, and a CHILD_OF before any other.
	rank := func(r jaegerReference) int { return slices.Index([]string{"CHILD_OF"}, r.Type) }
	slices.SortStableFunc(j.References, func(x, y jaegerReference) int { return cmp.Compare(rank(y), rank(x)) })
	for _, r := range j.References {
		switch other := idsOf(r.TraceID, r.SpanID, ""); {
		case other.Trace == s.ids.Trace && (s.ids.Parent == [8]byte{} || s.ids.Parent == other.Span):
			s.ids.Parent = other.Span
		case other.Valid():
			s.marks = append(s.marks, profile.Mark{Name: payload.MarkLink, Link: other})
		}
	}
	for _, log := range j.Logs {
		fields := profile.Detail{Attributes: log.Fields.list()}
		at, _ := log.Time.In(time.Microsecond)
		s.marks = append(s.marks, profile.Mark{Name: cmp.Or(fields.Get("event"), fields.Get("message"), "log"), At: at, Detail: b.detail(fields.Attributes)})
	}
	b.add(&s)
}
