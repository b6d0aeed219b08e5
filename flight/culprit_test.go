package flight_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// blame serves 150 usual requests and then a slow one, and returns the attributes of that one's culprit.
func blame(t *testing.T, serve func(ctx context.Context, r *rig, slow bool), attributes ...attribute.Key) (got string) {
	r := frozenRig(t, "auto")
	for i := range 151 {
		r.forget()
		r.span(background, "root", func(ctx context.Context) { serve(ctx, r, i == 150) })
	}
	root := r.one("root")
	got = r.culpritOf(root)
	for _, key := range attributes {
		got += fmt.Sprint(" ", valueOf(root, "rangebridge.culprit_"+key).AsInterface())
	}
	return got
}

func plus(slow bool, usual, stall time.Duration) time.Duration {
	if slow {
		return usual + stall
	}
	return usual
}

// at makes a span between two times, which count from now on the frozen clock.
func (r *rig) at(ctx context.Context, name string, from, to time.Duration) context.Context {
	ctx, span := r.tracer.Start(ctx, name, trace.WithTimestamp(r.now().Add(from)))
	span.End(trace.WithTimestamp(r.now().Add(to)))
	return ctx
}

func TestTheCulpritExceedsWhatIsUsualEvenInsideABatch(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		r.work(ctx, "always slow", 300*ms)
		defer region(ctx, "around").End()
		r.span(ctx, "wait", func(ctx context.Context) {
			testtool.Elsewhere(func() {
				ctx, batch := r.guard("batch", 2).StartBatch(background, []context.Context{ctx})
				defer batch.End()
				defer region(ctx, "layer").End()
				r.work(ctx, "stalls", plus(slow, 2*ms, 200*ms))
			})
		})
	}, "self_ms", "usual_ms"), "stalls 202 2")
}

func TestBackgroundWorkIsNoCulprit(t *testing.T) {
	for name, length := range map[string]time.Duration{"that outlasts the stall": time.Minute, "that ends during it": 150 * ms} {
		t.Run(name, func(t *testing.T) {
			testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
				r.at(ctx, "background", 0, length)
				r.work(ctx, "fetch", plus(slow, 4*ms, 200*ms))
			}), "fetch")
		})
	}
}

func TestTheHolderOfALockIsTheCulprit(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		var free time.Duration
		for i := range 8 {
			held := plus(slow && i == 2, ms, 200*ms)
			// A range may end a little after it has let the lock go.
			worker := r.at(ctx, "worker", 0, free+held+plus(slow && i == 2, 0, 8*ms))
			r.at(worker, "wait for lock", 0, free)
			r.at(worker, "update", free, free+held+plus(slow && i == 2, 0, 8*ms))
			free += held
		}
		r.pass(free + 8*ms)
	}), "update")
}

func TestCallsSideBySideDoNotAddUp(t *testing.T) {
	shards := 0
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		shards = 1 + (shards+37)%200
		if slow {
			shards = 200
		}
		for range shards {
			r.at(ctx, "shard", 0, 10*ms)
		}
		r.pass(10 * ms)
		r.work(ctx, "merge", plus(slow, ms, 100*ms))
	}), "merge")
}

func TestABackDatedSpanCountsByItsGivenTimes(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		r.at(ctx, "in the queue", -time.Hour, 0)
		length := plus(slow, 4*ms, 200*ms)
		r.pass(length)
		r.at(ctx, "query", -length, 0)
	}, "self_ms"), "query 204")
}

func TestMoreCallsAreToldFromSlowerOnes(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		r.work(ctx, "parse", 20*ms)
		for range plus(slow, 5, 45) {
			r.work(ctx, "query", 2*ms)
		}
	}, "calls", "usual_calls"), "query 50 5")
}

func TestASlowCallIsNamedWithItsPeer(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		for host, length := range map[string]time.Duration{"reports": 300 * ms, "prices": plus(slow, 2*ms, 100*ms)} {
			r.span(ctx, "HTTP GET", func(context.Context) { r.pass(length) }, trace.WithSpanKind(trace.SpanKindClient),
				trace.WithAttributes(attribute.String("server.address", host), attribute.Int("server.port", 8080)))
		}
	}, "peer", "self_ms"), "HTTP GET prices:8080 102")
}

func TestARangeThatOnlyWaitedIsNoCulprit(t *testing.T) {
	r := frozenRig(t, "1ms")
	r.span(background, "root", func(ctx context.Context) {
		defer region(ctx, "gather").End()
		testtool.Elsewhere(func() { r.work(ctx, "worker", 500*ms) })
		r.pass(ms)
	})
	r.wantVerdicts(verdicts{"root 1ms worker": 1})
}

func TestACallThatWasGivenUpOnIsTheCulprit(t *testing.T) {
	r := frozenRig(t, "auto")
	r.serve(150, "root", 2*ms)
	var end func()
	r.span(background, "root", func(ctx context.Context) {
		testtool.Elsewhere(func() { end = region(ctx, "fetch").End })
		r.pass(time.Second)
	})
	end()
	testtool.Want(t, "culprit", r.culpritOf(r.one("root")), "fetch")
}

func TestWhereNoRangeExplainsHalfThereIsNoCulprit(t *testing.T) {
	testtool.Want(t, "culprit", blame(t, func(ctx context.Context, r *rig, slow bool) {
		for _, name := range []string{"a", "b", "c"} {
			r.work(ctx, name, plus(slow, ms, 100*ms))
		}
	}), "")
}

func TestEveryMemberOfASlowBatchBlamesTheSameCall(t *testing.T) {
	r := frozenRig(t, "100ms")
	var members []context.Context
	var ends []func()
	for range 3 {
		ctx, end := r.start(background, "root")
		members, ends = append(members, ctx), append(ends, end)
	}
	ctx, batch := r.guard("batch", 1).StartBatch(background, members, trace.WithTimestamp(r.now()))
	r.work(ctx, "stalls", time.Second)
	batch.End(trace.WithTimestamp(r.now()))
	for _, end := range ends {
		end()
		r.spans() // the batch leaves with the first
	}
	r.wantPaths("batch batch/stalls root root root")
	testtool.Want(t, "culprits", r.kept(r.culpritOf), verdicts{"stalls": 3})
}

func TestTheStartedGoroutineIsTheCulpritWhicheverEndsFirst(t *testing.T) {
	for name, length := range map[string]time.Duration{"a stall": 300 * ms, "a hang": 7 * time.Second} {
		t.Run(name, func(t *testing.T) {
			r := frozenRig(t, "100ms")
			r.span(background, "root", func(ctx context.Context) {
				var query func()
				testtool.Elsewhere(func() { _, query = r.start(ctx, "query") })
				r.work(ctx, "await", length)
				r.pass(ms)
				query()
			})
			testtool.Want(t, "culprits", slices.Collect(maps.Keys(r.kept(r.culpritOf))), []string{"query"})
		})
	}
}

func TestTheHolderOfALockIsTheCulpritOfAHang(t *testing.T) {
	r := frozenRig(t, "1s")
	ctx, _ := r.start(background, "root")
	for i := range 4 {
		testtool.Elsewhere(func() {
			worker, _ := r.start(ctx, "worker")
			if _, locked := r.start(worker, "wait for lock"); i == 0 {
				locked()
				r.start(worker, "update")
			}
		})
	}
	r.pass(7 * time.Second)
	r.wantVerdicts(verdicts{"root 1s update #1": 1})
}
