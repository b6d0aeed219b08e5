package importer

import (
	"context"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
)

// pacedBatches is how many requests a second are made under a rate, so that it holds
// over short times too.
const pacedBatches = 10

// Run sends the plan's spans, at most rate of them a second unless it is 0. It returns
// how many arrived. Reading goes on while a request is on its way.
func (p *Plan) Run(ctx context.Context, send outbox.Sender, rate int, progress nsight.Progress) (arrived int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	size := outbox.BatchSpans
	if rate > 0 {
		size, send = min(size, max(1, rate/pacedBatches)), paced(send, rate)
	}
	batches := make(chan []outbox.Span, 1)
	go func() {
		defer close(batches)
		if err := p.fillBatches(ctx, size, batches); err != nil {
			cancel(err)
		}
	}()
	counts, groups := p.Counts()
	tried := 0
	for batch := range batches {
		if ctx.Err() != nil {
			continue // until the reader has noticed
		}
		taken, err := send(ctx, batch)
		if err != nil {
			cancel(err)
		}
		arrived, tried = arrived+taken, tried+len(batch)
		progress("sending", tried, counts[Sent]+groups)
	}
	return arrived, context.Cause(ctx)
}

// fillBatches puts the plan's spans on a channel, at most size at a time.
func (p *Plan) fillBatches(ctx context.Context, size int, batches chan<- []outbox.Span) error {
	var batch []outbox.Span
	bytes := 0
	err := p.eachSpan(ctx, func(s outbox.Span) {
		if batch == nil {
			batch = make([]outbox.Span, 0, size)
		}
		batch, bytes = append(batch, s), bytes+s.Size()
		if len(batch) == size || bytes >= outbox.BatchBytes {
			batches <- batch
			batch, bytes = nil, 0
		}
	})
	if err == nil && len(batch) > 0 {
		batches <- batch
	}
	return err
}

// paced holds each request back until the one before has had its share of time. A slow
// request earns no burst after it.
func paced(send outbox.Sender, rate int) outbox.Sender {
	var next time.Time
	return func(ctx context.Context, spans []outbox.Span) (int, error) {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(time.Until(next)):
		}
		next = time.Now().Add(time.Duration(len(spans)) * time.Second / time.Duration(rate))
		return send(ctx, spans)
	}
}
