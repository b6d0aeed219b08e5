package relate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// steps returns a loop of steps of four ranges, one of which stalls.
func (p *program) steps(count, slow int, each time.Duration) func() {
	return func() {
		for i := range count {
			load := each
			if i == slow {
				load += 300 * ms
			}
			p.native("step", p.native("load", p.wait(load)), p.native("compute", p.native("kernel")))()
		}
	}
}

// wantOneFateEach also checks that nothing is still held.
func (p *program) wantOneFateEach(t *testing.T, emitted int) Counts {
	t.Helper()
	counts := p.Finish()
	for _, n := range counts.Fates {
		emitted -= n
	}
	if emitted != 0 || counts.Fates[Sent]+counts.Copies != len(p.sent) || p.requests != nil && (p.requests.bytes != 0 || len(p.requests.running) != 0) {
		t.Errorf("%d ranges have no fate, and %d spans were sent: %+v", emitted, len(p.sent), counts)
	}
	return counts
}

func TestTheStepsOfAnEpochAreTheRequests(t *testing.T) {
	for name, c := range map[string]struct {
		count, slow int
		each        time.Duration
	}{
		"after the trace is full":  {3000, 2900, ms / 10},
		"before it is full":        {3000, 500, ms / 10},
		"in an epoch that fits":    {400, 300, ms / 10},
		"in an epoch that is long": {1000, 900, 20 * ms},
	} {
		for rules, want := range map[string]string{"auto": "step p99 load", "200ms": "step 200ms load"} {
			p := keeping(rules, Config{MaxSpans: 10_000})
			p.native("main", p.native("setup"), p.native("epoch 1", p.steps(c.count, c.slow, c.each)))()
			p.wantOneFateEach(t, 3+4*c.count)
			testtool.Want(t, name, p.verdicts(t), []string{want})
			testtool.Want(t, "spans", len(p.sent), 4)
		}
	}
}

func TestEveryStepOfASampledEpochIsSent(t *testing.T) {
	for _, rules := range []string{"", "auto"} {
		p := keeping(rules, Config{MaxSpans: 10_000, Sampler: sdktrace.AlwaysSample()})
		p.native("main", p.native("epoch", p.steps(3000, 2510, ms/10)))()
		testtool.Want(t, "sent", p.wantOneFateEach(t, 12_002).Fates[Sent], 12_002)
		testtool.Want(t, "verdicts", len(p.verdicts(t)), min(1, len(rules)))
		sizes := map[[16]byte]int{}
		for _, s := range p.sent {
			sizes[s.Trace]++
		}
		testtool.Want(t, "the spans in the last step's trace", sizes[p.sent[len(p.sent)-3].Trace], 4)
		testtool.Want(t, "whether the first trace is within the cap", sizes[p.sent[0].Trace] <= 10_000, true)
	}
}

func TestAStepThatHangsInAnEpochGetsASnapshot(t *testing.T) {
	p := keeping("auto", Config{})
	p.enter("epoch")
	p.steps(300, -1, ms)()
	p.enter("step", "load")
	p.wait(10 * time.Second)()
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"step p99 1 load"})
	p.die()
	p.wantOneFateEach(t, 1203)
}

func TestALongEpochIsFollowedByOthers(t *testing.T) {
	p := keeping("200ms", Config{})
	for epoch := range 3 {
		p.native(fmt.Sprint("epoch ", epoch), p.steps(400, 350, 100*ms))()
	}
	// The first is overdue before it has shown what it is.
	want := append([]string{"epoch 0 200ms 1 load"}, slices.Repeat([]string{"step 200ms load"}, 3)...)
	testtool.Want(t, "verdicts", p.verdicts(t), want)
}

func TestARequestWithALoopInItStaysWhole(t *testing.T) {
	p := keeping("1s", Config{})
	for range 2 {
		p.native("generate", slices.Repeat([]func(){p.native("token", p.wait(10*ms))}, 200)...)()
	}
	p.wantOneFateEach(t, 402)
	testtool.Want(t, "kept requests, and spans", []int{len(p.verdicts(t)), len(p.sent)}, []int{2, 402})
}

func TestEveryRangeOfARandomLoopHasOneFate(t *testing.T) {
	testtool.Check(t, 30, func(random *rand.Rand) {
		p := keeping(testtool.Pick(random, "", "auto", "30ms", "all"), Config{
			Sampler: sdktrace.TraceIDRatioBased(testtool.Pick(random, 0, 0.5, 1)), MaxSpans: testtool.Pick(random, 2, 10_000),
			MinDuration: testtool.Pick(random, 0, ms),
		})
		each, emitted, open := testtool.Pick(random, ms/10, 40*ms), 2, []uint64(nil)
		p.enter("main", "epoch")
		for id := range uint64(testtool.Pick(random, 150, 4000)) {
			p.native("step", p.start(id+1, "copy"), p.native("load", p.wait(each)))()
			emitted, open = emitted+3, append(open, id+1)
			for ; len(open) > random.IntN(3); open = open[1:] {
				p.stop(open[0])
			}
		}
		p.die()
		for _, id := range open {
			p.stop(id)
		}
		p.wantOneFateEach(t, emitted)
		p.verdicts(t)
	})
}
