package importer

import (
	"context"
	"time"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// Scope is the instrumentation scope of a span: the command that made it.
type Scope string

// The scopes.
const (
	Imported Scope = "rangebridge/import"
	Live     Scope = "rangebridge/run"
)

const spanKind = tracepb.Span_SPAN_KIND_INTERNAL

// The attributes of a range, from either command.
const (
	KindKey     = attribute.Key("nsight.kind")
	ProcessKey  = attribute.Key("process.pid")
	ThreadKey   = attribute.Key("thread.id")
	DomainKey   = attribute.Key("nvtx.domain")
	UnclosedKey = attribute.Key("nsight.unclosed")
)

// Span is a span to send.
type Span struct {
	Trace      [16]byte
	ID, Parent [8]byte
	Name       string
	// Start and End are Unix times, in nanoseconds.
	Start, End int64
	Attributes []attribute.KeyValue
}

// size is about how many bytes the span takes in a request.
func (s *Span) size() int {
	const fixed, perAttribute = 64, 8
	size := fixed + len(s.Name)
	for i := range s.Attributes {
		size += perAttribute + len(s.Attributes[i].Key) + len(s.Attributes[i].Value.AsString())
	}
	return size
}

// Footprint is about how much memory the span takes, if it shares no text with others.
func (s *Span) Footprint() int {
	return s.size() + int(unsafe.Sizeof(*s)) + len(s.Attributes)*int(unsafe.Sizeof(attribute.KeyValue{}))
}

// eachSpan calls yield with every span that is to be sent.
func (p *Plan) eachSpan(ctx context.Context, yield func(Span)) error {
	for _, g := range p.groups {
		yield(Span{
			Trace: p.report.TraceFor(g.id), ID: g.id, Name: "CUDA work outside any range",
			Start: p.unix(g.start), End: p.unix(g.end), Attributes: []attribute.KeyValue{ProcessKey.Int(g.process)},
		})
	}
	sendsGoSpans := p.filter.Unsampled || p.filter.Trace != [16]byte{}
	renames := p.report.Renames(func([8]byte) bool { return sendsGoSpans })
	return p.report.Describe(ctx, func(i int32) bool { return p.fates[i] == Sent }, func(i int32, d *nsight.Detail) error {
		e := &p.report.Events[i]
		s := Span{ID: p.report.SpanID(i), Name: d.Name, Start: p.unix(e.Start), End: p.unix(e.End), Attributes: p.attributes(i, d)}
		if name, ok := renames[s.ID]; ok {
			s.Name = name
		} else if e.Kind == nsight.Range && !e.IsOurs() {
			operator, fields := pytorch.SplitName(d.Name)
			s.Name, s.Attributes = operator, append(s.Attributes, fields...)
		}
		s.Trace, s.Parent = p.place(i)
		yield(s)
		return nil
	})
}

func (p *Plan) unix(t time.Duration) int64 { return p.report.Epoch + int64(t) }

func (p *Plan) attributes(i int32, d *nsight.Detail) []attribute.KeyValue {
	e, process := &p.report.Events[i], ProcessKey.Int(p.report.Process(i))
	var list []attribute.KeyValue
	if e.Kind.OnDevice() {
		list = append(make([]attribute.KeyValue, 0, 6), attribute.String("gpu.activity", e.Kind.String()), process,
			attribute.Int64("gpu.device", d.Device), attribute.Int64("gpu.stream", d.Stream))
	} else {
		list = append(make([]attribute.KeyValue, 0, 4), KindKey.String(e.Kind.String()), process,
			ThreadKey.Int(p.report.Thread(i)))
	}
	switch e.Kind {
	case nsight.Range:
		if d.Domain != "" {
			list = append(list, DomainKey.String(d.Domain))
		}
	case nsight.Kernel:
		list = append(list, attribute.String("gpu.grid", d.Grid), attribute.String("gpu.block", d.Block))
	case nsight.Memcpy, nsight.Memset:
		list = append(list, attribute.Int64("gpu.bytes", d.Bytes))
	case nsight.Graph:
		list = append(list, attribute.Int64("gpu.graph", d.Graph))
	}
	if e.Unclosed {
		list = append(list, UnclosedKey.Bool(true))
	}
	if e.BeganEarlier() {
		list = append(list, attribute.Bool("nsight.began_earlier", true))
	}
	return list
}
