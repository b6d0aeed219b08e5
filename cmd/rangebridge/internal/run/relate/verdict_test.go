package relate

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const (
	ms   = time.Millisecond
	poll = 50 * ms
)

// keeping returns a program under those rules, which samples nothing unless c says so.
func keeping(rules string, c Config) *program {
	c.Rules = testtool.Must(keep.ParseRules(rules))
	if c.Sampler == nil {
		c.Sampler = sdktrace.NeverSample()
	}
	return newProgram(c)
}

// wait lets time go by, with passes that find no record.
func (p *program) wait(d time.Duration) func() {
	return func() {
		for left := d; left > 0; left -= poll {
			p.now += min(left, poll)
			p.EndPass(p.now)
		}
	}
}

func (p *program) start(id uint64, name string) func() {
	return func() { p.emit(ring.Record{Kind: ring.Start, ID: id, Name: []byte(name)}) }
}

func (p *program) stop(id uint64) { p.emit(ring.Record{Kind: ring.End, ID: id}) }

// enter pushes ranges that only die ends.
func (p *program) enter(names ...string) {
	for _, name := range names {
		p.emit(ring.Record{Kind: ring.Push, Name: []byte(name)})
		p.depth++
	}
}

func (p *program) die() {
	for p.depth > 0 {
		p.depth--
		p.emit(ring.Record{Kind: ring.Pop, Depth: p.depth, Unclosed: true})
	}
}

func said(s outbox.Span, key string) string {
	for _, kv := range s.Attributes {
		if string(kv.Key) == "rangebridge."+key {
			return attrs.Text(kv.Value)
		}
	}
	return ""
}

// verdicts describes the spans that say why they were kept. It checks that no id was sent twice,
// and that every parent and culprit was sent.
func (p *program) verdicts(t *testing.T) (list []string) {
	t.Helper()
	names := map[string]string{"0000000000000000": "no parent", "0900000000000000": "another program's"}
	for _, s := range p.sent {
		names[fmt.Sprintf("%x", s.ID)] = s.Name
	}
	testtool.Want(t, "distinct ids", len(names)-2, len(p.sent))
	for _, s := range p.sent {
		if names[fmt.Sprintf("%x", s.Parent)] == "" || names[said(s, "culprit_span_id")] != said(s, "culprit") {
			t.Fatalf("the parent or the culprit of %+v was not sent", s)
		}
		if rule := said(s, "kept"); rule != "" {
			list = append(list, strings.Join(strings.Fields(fmt.Sprintln(s.Name, rule, said(s, "snapshot"), said(s, "culprit"))), " "))
		}
	}
	return list
}

// having returns the names of the spans with that attribute.
func (p *program) having(key string) string {
	var names []string
	for _, s := range p.sent {
		if said(s, key) == "true" {
			names = append(names, s.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (p *program) step(load, compute time.Duration) {
	p.native("step", p.native("load", p.wait(load)), p.native("compute", p.wait(compute)))()
}

func (p *program) warmUp() {
	for range 200 {
		p.step(ms, 10*ms)
	}
}

func TestAStallIsKeptThoughItsRequestIsNotSlow(t *testing.T) {
	p := keeping("auto", Config{})
	for i := range 300 {
		p.step(ms, time.Duration(1+i%10)*100*ms)
	}
	p.step(200*ms, 100*ms)
	testtool.Want(t, "verdicts, before any further pass", p.verdicts(t), []string{"step stall load"})
	testtool.Want(t, "unsampled", p.having("unsampled"), "compute load step")
}

func TestTheCulpritIsOnTheCriticalPath(t *testing.T) {
	p := keeping("auto", Config{})
	// As from the rings, the ends of start/end ranges come after the root's.
	step := func(copying, background time.Duration) {
		began := p.now
		p.native("step", p.start(1, "background"), p.start(2, "copy"), p.sleep(copying+ms/10))()
		p.EndPass(began)
		p.Handle(&ring.Record{Kind: ring.End, ID: 2, Thread: &p.thread, Time: began + copying})
		p.wait(background - copying)()
		p.stop(1)
	}
	for range 200 {
		step(5*ms, time.Second)
	}
	step(300*ms, time.Second)
	p.want(t, "0/step 0/step/background 0/step/copy")
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"step p99 copy"})
}

func TestTheCulpritIsSentWhateverTheFlags(t *testing.T) {
	for _, c := range []struct {
		config          Config
		spans, onlyKept string
	}{
		{Config{MinDuration: time.Hour}, "0/step 0/step/load", "load step"},
		{Config{MinDuration: time.Hour, Sampler: sdktrace.AlwaysSample()}, "0/step 0/step/load", "load step"},
		{Config{MaxSpans: 2}, "0/step 0/step/load", "load step"},
		{Config{MaxSpans: 2, Sampler: sdktrace.AlwaysSample()}, "0/step 0/step/first 0/step/load", "load"},
		{Config{Sampler: sdktrace.AlwaysSample()}, "0/step 0/step/first 0/step/load", ""},
	} {
		p := keeping("1s", c.config)
		p.native("step", p.native("first", p.sleep(ms)), p.native("load", p.sleep(2*time.Second)))()
		p.want(t, c.spans)
		testtool.Want(t, "verdicts", p.verdicts(t), []string{"step 1s load"})
		testtool.Want(t, "unsampled", p.having("unsampled"), c.onlyKept)
	}
}

func TestAHungRequestGetsSnapshotsAndIsCutOff(t *testing.T) {
	p := keeping("auto", Config{})
	p.warmUp()
	p.enter("step")
	p.native("load", p.wait(ms))()
	p.enter("compute")
	p.wait(4900 * ms)()
	testtool.Want(t, "spans before it is overdue", len(p.sent), 0)
	p.wait(500 * ms)()
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"step p99 1 compute"})
	testtool.Want(t, "unfinished", p.having("unfinished"), "compute step")
	p.wait(time.Minute)()
	p.die()
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"step p99 1 compute", "step p99 2 compute", "step p99 3 compute", "step p99 compute"})
	testtool.Want(t, "unfinished", p.having("unfinished"), "compute compute compute compute step step step step")
	testtool.Want(t, "counts", p.Finish(), Counts{Fates: [Fates]int{Sent: 3, Unsampled: 600}, Snapshots: 3, Copies: 9})
}

func TestAStreamGetsASnapshotOfItsStall(t *testing.T) {
	testtool.Slow(t)
	p := keeping("stall", Config{MaxSpans: 100})
	p.native("stream")() // the first of a name could be a wrapper
	p.enter("stream")
	messages := func(n int) {
		for range n {
			p.native("message", p.wait(10*ms))()
		}
	}
	messages(3 * minJudged)
	p.sent = nil // a name with no history is overdue after a while
	p.native("message", p.wait(time.Second))()
	messages(1000)
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"stream stall 5 message"})
	testtool.Want(t, "spans", len(p.sent), 100)
}

func TestARequestThatIsCutOffInGoodTimeIsCounted(t *testing.T) {
	p := keeping("auto", Config{})
	p.warmUp()
	p.enter("step", "load")
	p.start(1, "copy")()
	p.wait(ms)()
	p.sleep(time.Second)() // before its death is noticed
	p.die()
	p.emit(ring.Record{Kind: ring.End, ID: 1, Unclosed: true})
	testtool.Want(t, "counts", p.Finish(), Counts{Fates: [Fates]int{Unsampled: 603}, Unfinished: 1})
}

func TestAFloodOfOneNameHidesNoOther(t *testing.T) {
	p := keeping("500us", Config{})
	const floods, rares = 20_000, 10
	for i := range floods {
		p.native("flood", p.sleep(ms))()
		if i%(floods/rares) == 1000 {
			p.native("rare", p.sleep(ms))()
		}
	}
	counts := p.Finish()
	testtool.Want(t, "rare ones", strings.Count(p.having("unsampled"), "rare"), rares)
	if counts.Refused != floods+rares-len(p.sent) || len(p.sent) > 300 {
		t.Errorf("%d were sent: %+v", len(p.sent), counts)
	}
}

func TestWorkThatOutlivesItsRoot(t *testing.T) {
	for _, c := range []struct {
		root, late time.Duration
		spans      string
	}{
		{2 * time.Second, 0, "0/step 0/step/job"},
		{0, 2 * time.Second, "0/job"},
		{0, 0, ""},
	} {
		for _, passes := range []bool{false, true} {
			p := keeping("1s", Config{})
			p.native("step", p.sleep(c.root), p.start(1, "job"))()
			if passes {
				p.wait(c.late + 200*ms)()
			} else {
				p.sleep(c.late + 200*ms)()
			}
			p.stop(1)
			p.want(t, c.spans)
			testtool.Want(t, "verdicts", len(p.verdicts(t)), min(1, len(c.spans)))
			testtool.Want(t, "unsampled", len(strings.Fields(p.having("unsampled"))), len(p.sent))
		}
	}
}

func TestNativeSpansOfAKeptGoRequestSaySo(t *testing.T) {
	p := newProgram(Config{})
	p.own(sampled(7, false), p.native("sampled"))()
	p.own(unsampled(1, 0), p.native("held"))()
	p.keep(unsampled(1, 0))
	p.wait(2 * poll)()
	p.own(unsampled(1, 0), p.native("later"))()
	testtool.Want(t, "unsampled", p.having("unsampled"), "held later")
}

func TestEveryRangeOfARandomProgramHasOneFate(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := keeping([]string{"auto", "300ms", "all"}[seed%3], Config{
			Sampler: sdktrace.TraceIDRatioBased(float64(seed / 3 % 2)), MaxSpans: 1 + random.IntN(30),
			MinDuration: time.Duration(random.IntN(2)) * 100 * ms, Domains: NewDomainFilter(nil, []string{"x"}),
		})
		emitted, started := 0, []uint64(nil)
		for id := range uint64(500) {
			// Half of the programs also serve callers, and have Go spans.
			switch name := fmt.Sprint(random.IntN(3)); random.IntN(9 + 2*int(seed/6%2)) {
			case 9:
				header := fmt.Sprintf("00-%032x-09%014x-0%d", 1+random.IntN(20), 0, random.IntN(2))
				p.emit(ring.Record{Kind: ring.Push, FromEnter: true, Name: []byte(header), Text: []byte("rb=1:100000")})
				p.depth, emitted = p.depth+1, emitted+1
			case 10:
				ids := payload.IDs{Trace: [16]byte{byte(1 + random.IntN(20))}, Span: [8]byte{9}, Sampled: random.IntN(2) == 0}
				if emitted++; random.IntN(3) == 0 {
					p.keep(ids)
				} else {
					p.openSpan(name, ids, false)
				}
			case 0, 1:
				p.emit(ring.Record{Kind: ring.Push, Name: []byte(name), Text: []byte("x"[:random.IntN(5)/4])})
				p.depth, emitted = p.depth+1, emitted+1
			case 2, 3, 4:
				if p.depth > 0 {
					p.depth--
					p.emit(ring.Record{Kind: ring.Pop, Depth: max(0, p.depth-random.IntN(2))})
				}
			case 5:
				p.start(id+1, name)()
				started, emitted = append(started, id+1), emitted+1
			case 6:
				if len(started) > 0 {
					p.stop(started[0])
					started = started[1:]
				}
			default:
				p.wait(ms << random.IntN(14))()
			}
		}
		p.die()
		for _, id := range started {
			p.emit(ring.Record{Kind: ring.End, ID: id, Unclosed: true})
		}
		p.wantOneFateEach(t, emitted)
		p.verdicts(t)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheCapsHoldForTheHeap(t *testing.T) {
	testtool.Slow(t)
	for name, c := range map[string]struct {
		most int
		fill func(*program)
	}{
		"requests of a Go program": {MaxWaiting, func(p *program) {
			for i := range 100_000 {
				p.own(payload.IDs{Trace: [16]byte{2, byte(i), byte(i >> 8), byte(i >> 16)}, Span: [8]byte{3}}, p.native("a"))()
			}
		}},
		"one request of a Go program": {MaxWaiting, func(p *program) {
			p.own(unsampled(1, 0), slices.Repeat([]func(){p.native("a")}, 200_000)...)()
		}},
		"long requests that hang": {MaxRunning, func(p *program) {
			for p.thread.Ring = 1; p.thread.Ring < 100; p.thread.Ring++ {
				p.depth = 0
				p.enter("epoch")
				for range 5000 {
					p.native("a")()
				}
			}
			p.depth = 0
			p.native("step", p.native("load", p.sleep(2*time.Second)))()
			testtool.Want(t, "verdicts beside them", p.verdicts(t), []string{"step 1s load"})
		}},
	} {
		before, p := liveHeap(), keeping("1s", Config{})
		c.fill(p)
		heap := (liveHeap() - before) * heapgrowth.PerLiveByte
		t.Logf("%s: %.1f MiB of %d", name, float64(heap)/(1<<20), c.most>>20)
		if heap > c.most || heap < c.most/4 {
			t.Errorf("%s can take %d bytes, with a cap of %d", name, heap, c.most)
		}
		runtime.KeepAlive(p)
	}
}

func BenchmarkStep(b *testing.B) {
	for _, rules := range []string{"", "auto"} {
		for _, ranges := range []int{10, 1000, 10_000} {
			b.Run(fmt.Sprintf("rules=%s/ranges=%d", rules, ranges), func(b *testing.B) {
				p := keeping(rules, Config{})
				push, pop := ring.Record{Kind: ring.Push, Name: []byte("a")}, ring.Record{Kind: ring.Pop, Depth: 1}
				step := p.native("step", slices.Repeat([]func(){func() { p.emit(push); p.emit(pop) }}, ranges-1)...)
				for b.Loop() {
					step()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*ranges), "ns/range")
			})
		}
	}
}
