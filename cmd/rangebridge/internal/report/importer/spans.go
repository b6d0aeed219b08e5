package importer

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// eachSpan calls yield with every span that is to be sent.
func (p *Plan) eachSpan(ctx context.Context, yield func(outbox.Span)) error {
	for _, g := range p.groups {
		yield(outbox.Span{
			Trace: p.report.TraceFor(g.id), ID: g.id, Name: "CUDA work outside any range",
			Start: p.unix(g.start), End: p.unix(g.end), Attributes: []attribute.KeyValue{outbox.ProcessKey.Int(g.process)},
		})
	}
	sendsGoSpans := p.filter.Unsampled || p.filter.Trace != [16]byte{}
	renames := p.report.Renames(func([8]byte) bool { return sendsGoSpans })
	return p.report.Describe(ctx, func(i int32) bool { return p.fates[i] == Sent }, func(i int32, d *nsight.Detail) error {
		e := &p.report.Events[i]
		s := outbox.Span{ID: p.report.SpanID(i), Name: d.Name, Start: p.unix(e.Start), End: p.unix(e.End), Attributes: p.attributes(i, d)}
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
	e, process := &p.report.Events[i], outbox.ProcessKey.Int(p.report.Process(i))
	var list []attribute.KeyValue
	if e.Kind.OnDevice() {
		list = append(make([]attribute.KeyValue, 0, 6), attribute.String("gpu.activity", e.Kind.String()), process,
			attribute.Int64("gpu.device", d.Device), attribute.Int64("gpu.stream", d.Stream))
	} else {
		list = append(make([]attribute.KeyValue, 0, 4), outbox.KindKey.String(e.Kind.String()), process,
			outbox.ThreadKey.Int(p.report.Thread(i)))
	}
	switch e.Kind {
	case nsight.Range:
		if d.Domain != "" {
			list = append(list, outbox.DomainKey.String(d.Domain))
		}
	case nsight.Kernel:
		list = append(list, attribute.String("gpu.grid", d.Grid), attribute.String("gpu.block", d.Block))
	case nsight.Memcpy, nsight.Memset:
		list = append(list, attribute.Int64("gpu.bytes", d.Bytes))
	case nsight.Graph:
		list = append(list, attribute.Int64("gpu.graph", d.Graph))
	}
	if e.Unclosed {
		list = append(list, outbox.UnclosedKey.Bool(true))
	}
	if e.BeganEarlier() {
		list = append(list, attribute.Bool("nsight.began_earlier", true))
	}
	return list
}
