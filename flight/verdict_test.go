package flight_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestParseRules(t *testing.T) {
	for text, want := range map[string]string{
		"": "", " None ": "", "p99,250ms,error": "p99,250ms,error", `" P99.9 , 1.5 S";'ERROR',` + "\r\n": "p99.9,1.5s,error",
		"p 99 ,“all”": "p99,all", "p99 error 2s": "p99,2s,error", "1s,500µs,p99,p90": "p90,500µs", "manual": "manual",
		"auto": "p99,stall,error", "Auto, p90": "p90,stall,error",
	} {
		rules, err := flight.ParseRules(text)
		if again, _ := flight.ParseRules(rules.String()); err != nil || rules.String() != want || again != rules {
			t.Errorf("%q gives %q, %v", text, rules, err)
		}
	}
	for _, bad := range []string{"250", "p100", "p999", "p0", "pnan", "p-1", "0s", "-1s", "slow", "error slow", "\x1b[2J"} {
		rules, err := flight.ParseRules("1s," + bad + ",all")
		testtool.WantIn(t, fmt.Sprint(err), fmt.Sprintf("%q", bad))
		testtool.Want(t, bad+" leaves", rules.String(), "1s,all")
	}
}

func TestEachBadRuleWarnsOnce(t *testing.T) {
	testtool.Run(t, func() {
		testtool.Want(t, "rules", flight.RulesFromEnv().String(), "error")
	}, testtool.Env("SOT_KEEP='p999, Error, soon'")).WantWarnings(t, `SOT_KEEP: "p999"`, `SOT_KEEP: "soon"`)
}

// lasting makes a request of a given length, which ends now on the frozen clock.
func (r *rig) lasting(name string, length time.Duration) {
	_, span := r.tracer.Start(background, "route", trace.WithTimestamp(r.now().Add(-length)))
	span.SetName(name)
	span.End(trace.WithTimestamp(r.now()))
}

func (r *rig) wantKept(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.spans() {
		if rule := keptFor(s); rule != "" {
			got = append(got, fmt.Sprint(s.Name, " ", s.EndTime.Sub(s.StartTime).Truncate(time.Second), " ", rule))
		}
	}
	testtool.Want(r.t, "kept", got, want)
}

func TestDurationRule(t *testing.T) {
	bothWays(t, setup{frozen: true}, "1m", func(_ *testing.T, r *rig) {
		r.lasting("a", time.Minute)
		r.lasting("b", time.Minute+1)
		r.wantKept("b 1m0s 1m0s")
	})
}

func TestPercentileGoesByNameOnceThereAreEnough(t *testing.T) {
	r := frozenRig(t, "p99")
	for i := range 300 {
		r.lasting("quick", time.Second+time.Duration(i%40)*time.Millisecond)
		r.lasting("slow", time.Minute)
	}
	r.lasting("new", time.Hour)
	r.lasting("quick", 2*time.Second)
	r.lasting("slow", 59*time.Second)
	r.wantKept("quick 2s p99")
}

func TestErrorRule(t *testing.T) {
	bothWays(t, setup{}, "error", func(_ *testing.T, r *rig) {
		fail := func(context.Context) error { return errors.New("failed") }
		r.request("span", func(ctx context.Context) { _ = r.guard("g", 1).Do(ctx, fail) })
		r.request("fine", func(ctx context.Context) { _ = r.guard("g", 2).Do(ctx, fail) })
		r.request("batch", func(ctx context.Context) {
			ctx, batch := r.guard("b", 1).StartBatch(background, []context.Context{ctx})
			_ = r.guard("g", 2).Do(ctx, fail)
			batch.End()
		})
		func() {
			defer func() { _ = recover() }()
			r.request("panic", func(context.Context) { panic("boom") })
		}()
		r.request("recovered", func(ctx context.Context) {
			defer func() { _ = recover() }()
			_, fine := r.guard("g", 2).Start(ctx)
			defer fine.End()
			panic("boom")
		})
		r.request("mended", func(ctx context.Context) {
			trace.SpanFromContext(ctx).SetStatus(codes.Error, "at first")
			trace.SpanFromContext(ctx).SetStatus(codes.Ok, "")
		})
		for _, level := range []int{1, 2} {
			r.request("hung up", func(ctx context.Context) {
				_ = r.guard("g", level).Do(ctx, func(context.Context) error { return fmt.Errorf("fetch: %w", context.Canceled) })
			})
		}
		r.request("hung up and failed", func(ctx context.Context) {
			_ = r.guard("g", 1).Do(ctx, func(context.Context) error { return errors.Join(errors.New("disk"), context.Canceled) })
		})
		r.request("recorded", func(ctx context.Context) { trace.SpanFromContext(ctx).RecordError(errors.New("handled")) })
		r.request("healthy", func(context.Context) {})
		r.wantKept("span 0s error", "fine 0s error", "batch 0s error", "panic 0s error", "recovered 0s error", "hung up and failed 0s error")
	})
}

func TestRateIsCappedAndCounted(t *testing.T) {
	for rules, c := range map[string]struct{ least, most int }{"1s": {90, 299}, "1s,all": {300, 300}} {
		t.Run(rules, func(t *testing.T) {
			r, before := frozenRig(t, rules), bridge.Status()
			for range 300 {
				r.lasting("slow", time.Minute)
			}
			kept, after := len(r.spans()), bridge.Status()
			if kept < c.least || kept > c.most || int(after.KeptRequests-before.KeptRequests) != kept || int(after.SkippedRequests-before.SkippedRequests) != 300-kept {
				t.Errorf("%d were kept; %+v", kept, after)
			}
			r.pass(10 * time.Second)
			r.lasting("next", time.Minute)
			skipped := 0
			for _, s := range r.spans() {
				skipped += int(valueOf(s, "rangebridge.skipped_requests").AsInt64())
			}
			testtool.Want(t, "skipped, as the roots say", skipped, 300-kept)
		})
	}
}

func TestMarginalRequestsLeaveRoomForFarSlowerOnes(t *testing.T) {
	r := frozenRig(t, "p90")
	for i := range 6000 {
		if i == 200 {
			r.pass(3 * time.Minute)
		}
		r.lasting("route", time.Second+time.Duration(i%100)*10*time.Millisecond)
	}
	r.forget()
	for range 40 {
		r.lasting("route", time.Minute)
	}
	testtool.Want(t, "kept", len(r.spans()), 40)
}
