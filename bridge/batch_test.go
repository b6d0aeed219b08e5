package bridge_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// byName samples the roots named "sampled".
type byName struct{ sdktrace.Sampler }

func (byName) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if p.Name == "sampled" {
		return sdktrace.SamplingResult{Decision: sdktrace.RecordAndSample}
	}
	return sdktrace.SamplingResult{}
}

func runBatch(r rig, ctx context.Context, names []string, opts ...trace.SpanStartOption) trace.SpanContext { //nolint:revive // r stands for a receiver
	var members []context.Context
	for _, name := range names {
		member, span := r.Tracer("t").Start(background, name)
		defer span.End()
		members = append(members, member)
	}
	_, batch := r.guard("batch").StartBatch(ctx, members, opts...)
	batch.End()
	return batch.SpanContext()
}

func newBatchRig() rig {
	return newRig(sdktrace.WithSampler(sdktrace.ParentBased(byName{sdktrace.NeverSample()})))
}

func TestBatchIsSampledIfAnyMemberIs(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		r := newBatchRig()
		testtool.Want(t, "sampled with no sampled member", runBatch(r, background, []string{"a", "b"}).IsSampled(), false)

		loop, span := r.Tracer("t").Start(background, "unsampled loop")
		defer span.End()
		// More members than the SDK keeps links.
		names := append([]string{"a", "sampled"}, slices.Repeat([]string{"b"}, 200)...)
		runBatch(r, loop, names, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer))
		batch, member := r.one(t, "batch"), r.one(t, "sampled")
		testtool.Want(t, "kind", batch.SpanKind(), trace.SpanKindConsumer)
		testtool.Want(t, "link back", member.Links()[0].SpanContext, batch.SpanContext())
		testtool.Want(t, "link to the sampled member", batch.Links()[len(batch.Links())-1].SpanContext, member.SpanContext())
	})
}

func TestBatchKeepsASampledParent(t *testing.T) {
	testtool.SetLevel(t, 1)
	r := newBatchRig()
	ctx, parent := r.Tracer("t").Start(background, "sampled")
	runBatch(r, ctx, []string{"sampled"})
	testtool.Want(t, "parent", r.one(t, "batch").Parent(), parent.SpanContext())
}

func TestBatchLinksAreMarksBothWays(t *testing.T) {
	log := underNVTX(t, func() { runBatch(newBatchRig(), background, []string{"a", "b"}) }).NVTX
	names := map[string]string{}
	for _, e := range log.Ranges() {
		names[e.Fields["span_id"]] = e.Name
	}
	var got []string
	for _, m := range log.Named("link") {
		got = append(got, fmt.Sprint(names[m.Fields["span_id"]], ">", names[m.Fields["link_span_id"]]))
	}
	testtool.Want(t, "links", got, []string{"batch>a", "batch>b", "a>batch", "b>batch"})
}

func TestFineBatchIsLinkedThroughItsAncestor(t *testing.T) {
	testtool.Run(t, func() {
		r := newRig()
		ctx, loop := r.Tracer("t").Start(background, "loop")
		runBatch(r, ctx, []string{"member"})
		loop.End()
		testtool.Want(t, "link", r.one(t, "loop").Links()[0].SpanContext, r.one(t, "member").SpanContext())
		testtool.Want(t, "link back", r.one(t, "member").Links()[0].SpanContext, loop.SpanContext())
	}, testtool.Env("SOT_EVENT_LEVEL=1", "SOT_SPAN_LEVEL=0"))
}
