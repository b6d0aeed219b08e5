package importer

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsight"
)

// One request stays far below the 4 MiB that receivers take.
const (
	batchSpans = 1000
	batchText  = 2 << 20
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

// Sender takes one request's worth of spans.
type Sender func(ctx context.Context, spans []Span) error

// Run sends the plan's spans, and returns how many were taken. Reading goes on
// while a request is on its way.
func (p *Plan) Run(ctx context.Context, send Sender, progress nsight.Progress) (sent int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	batches := make(chan []Span, 1)
	go func() {
		defer close(batches)
		if err := p.produce(ctx, batches); err != nil {
			cancel(err)
		}
	}()
	counts, groups := p.Counts()
	for batch := range batches {
		if ctx.Err() != nil {
			continue
		}
		if err := send(ctx, batch); err != nil {
			cancel(err)
			continue
		}
		sent += len(batch)
		progress("sending", sent, counts[Sent]+groups)
	}
	return sent, context.Cause(ctx)
}

func (p *Plan) produce(ctx context.Context, batches chan<- []Span) error {
	var batch []Span
	text := 0
	add := func(s Span, size int) {
		if batch == nil {
			batch = make([]Span, 0, batchSpans)
		}
		if batch, text = append(batch, s), text+size; len(batch) == batchSpans || text >= batchText {
			batches <- batch
			batch, text = nil, 0
		}
	}
	for _, g := range p.groups {
		add(Span{
			Trace: p.report.TraceFor(g.id), ID: g.id, Name: "CUDA work outside any range",
			Start: p.unix(g.start), End: p.unix(g.end), Attributes: []attribute.KeyValue{processKey.Int(g.process)},
		}, 0)
	}
	renames := p.report.Renames(func([8]byte) bool { return p.filter.Unsampled || p.filter.Trace != [16]byte{} })
	err := p.report.Describe(ctx, func(i int32) bool { return p.fates[i] == Sent }, func(i int32, d *nsight.Detail) error {
		e := &p.report.Events[i]
		s := Span{ID: p.report.SpanID(i), Name: d.Name, Start: p.unix(e.Start), End: p.unix(e.End), Attributes: p.attributes(i, d)}
		if name, ok := renames[s.ID]; ok {
			s.Name = name
		}
		s.Trace, s.Parent = p.place(i)
		add(s, len(s.Name)+len(d.Domain))
		return nil
	})
	if err == nil && len(batch) > 0 {
		batches <- batch
	}
	return err
}

func (p *Plan) unix(t time.Duration) int64 { return p.report.Epoch + int64(t) }

const processKey = attribute.Key("process.pid")

func (p *Plan) attributes(i int32, d *nsight.Detail) []attribute.KeyValue {
	e := &p.report.Events[i]
	if !e.Kind.OnDevice() {
		attrs := append(make([]attribute.KeyValue, 0, 4),
			attribute.String("nsight.kind", e.Kind.String()), processKey.Int(p.report.Process(i)), attribute.Int("thread.id", p.report.Thread(i)))
		if d.Domain != "" {
			attrs = append(attrs, attribute.String("nvtx.domain", d.Domain))
		}
		if e.Unclosed {
			attrs = append(attrs, attribute.Bool("nsight.unclosed", true))
		}
		return attrs
	}
	attrs := append(make([]attribute.KeyValue, 0, 6),
		attribute.String("gpu.activity", e.Kind.String()), processKey.Int(p.report.Process(i)),
		attribute.Int64("gpu.device", d.Device), attribute.Int64("gpu.stream", d.Stream))
	if e.Kind == nsight.Kernel {
		return append(attrs, attribute.String("gpu.grid", d.Grid), attribute.String("gpu.block", d.Block))
	}
	return append(attrs, attribute.Int64("gpu.bytes", d.Bytes))
}
