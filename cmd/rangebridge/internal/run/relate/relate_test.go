package relate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// program plays the part of one thread, on which each call takes a microsecond.
type program struct {
	*Relater
	thread       ring.Thread
	now          time.Duration
	depth        int
	disclaimedAt time.Duration
	sent         []outbox.Span
}

func newProgram(c Config) *program {
	p := &program{}
	c.MaxSpans, c.Epoch = cmp.Or(c.MaxSpans, 1e6), ring.NewEpoch(func() time.Duration { return 0 })
	c.Send = func(s outbox.Span) { p.sent = append(p.sent, s) }
	c.DisclaimedAt = func(int) time.Duration { return p.disclaimedAt }
	if c.Sampler == nil {
		c.Sampler = sdktrace.AlwaysSample()
	}
	p.Relater = New(c)
	return p
}

func (p *program) emit(r ring.Record) {
	p.now += time.Microsecond
	r.Thread, r.Time = &p.thread, p.now
	p.Handle(&r)
}

func (p *program) push(r ring.Record, inside ...func()) {
	r.Kind = ring.Push
	p.emit(r)
	p.depth++
	for _, fn := range inside {
		fn()
	}
	p.depth--
	p.emit(ring.Record{Kind: ring.Pop, Depth: p.depth})
}

// native takes a name, or a domain, a colon and a name.
func (p *program) native(name string, inside ...func()) func() {
	at := strings.Index(name, ":")
	return func() { p.push(ring.Record{Name: []byte(name[at+1:]), Text: []byte(name[:max(0, at)])}, inside...) }
}

func (p *program) own(ids payload.IDs, inside ...func()) func() {
	return func() { p.push(ring.Record{Name: []byte("guard"), IsOwn: true, IDs: ids}, inside...) }
}

func (p *program) sleep(d time.Duration) func() { return func() { p.now += d } }

func (p *program) keep(ids payload.IDs) {
	p.emit(ring.Record{Kind: ring.Mark, Name: []byte(payload.MarkKept), IsOwn: true, IDs: ids})
}

// want checks each span's path. It begins with the first byte of the Go span above it, or 0.
func (p *program) want(t *testing.T, want string) [Fates]int {
	t.Helper()
	fates := p.Finish().Fates
	var path func(outbox.Span) string
	path = func(s outbox.Span) string {
		if i := slices.IndexFunc(p.sent, func(o outbox.Span) bool { return o.ID == s.Parent && o.Trace == s.Trace }); i >= 0 {
			return path(p.sent[i]) + "/" + s.Name
		}
		return fmt.Sprint(s.Parent[0], "/", s.Name)
	}
	var paths []string
	for _, s := range p.sent {
		paths = append(paths, path(s))
	}
	slices.Sort(paths)
	testtool.Want(t, "spans", strings.Join(paths, " "), want)
	return fates
}

func unsampled(span, parent byte) payload.IDs {
	return payload.IDs{Trace: [16]byte{1}, Span: [8]byte{span}, Parent: [8]byte{parent}}
}

func sampled(span byte, borrowed bool) payload.IDs {
	return payload.IDs{Trace: [16]byte{1}, Span: [8]byte{span}, Sampled: true, Borrowed: borrowed}
}

func TestTheInnermostHolderIsTheParent(t *testing.T) {
	p := newProgram(Config{Parent: Caller{IDs: sampled(9, true)}})
	p.own(sampled(1, false), p.native("a",
		p.own(sampled(1, true), p.native("in-region")),
		p.own(payload.IDs{}, p.native("in-bare-guard")),
		p.own(sampled(2, false), p.native("in-guard"))))()
	p.emit(ring.Record{Kind: ring.Start, ID: 1, IsOwn: true, IDs: sampled(3, false)})
	p.native("beside-unpinned")()
	p.emit(ring.Record{Kind: ring.End, ID: 1})
	testtool.Want(t, "own", p.want(t, "1/a 1/a/in-bare-guard 1/a/in-region 2/in-guard 9/beside-unpinned")[Own], 5)
}

func TestARangeThatOutlivesItsGuardLetsGoOfTheThread(t *testing.T) {
	p := newProgram(Config{})
	p.emit(ring.Record{Kind: ring.Push, IsOwn: true, IDs: sampled(1, false)})
	p.emit(ring.Record{Kind: ring.Push, Name: []byte("leaked")})
	p.emit(ring.Record{Kind: ring.Pop, Depth: 0})
	p.depth = 1
	p.native("later")()
	p.emit(ring.Record{Kind: ring.Pop, Depth: 0})
	p.want(t, "0/later 1/leaked")
}

func TestFiltersLeaveNoOrphans(t *testing.T) {
	p := newProgram(Config{MinDuration: time.Millisecond, MaxSpans: 3, Domains: NewDomainFilter(nil, []string{"x*"})})
	long := p.sleep(time.Second)
	p.native("root", p.native("short"), p.native("xy:hidden", p.native("a", p.native("b", long), p.native("c", long))), p.native("d", long))()
	p.own(sampled(1, false), p.native("launch", func() { p.emit(ring.Record{Kind: ring.Start, ID: 1, Name: []byte("async")}) }))()
	p.native("other", long)()
	p.emit(ring.Record{Kind: ring.End, ID: 1})
	fates := p.want(t, "0/other 0/root 0/root/a 0/root/a/b 1/async")
	testtool.Want(t, "fates", fates, [Fates]int{Sent: 5, Own: 1, OtherDomain: 1, TooShort: 2, OverCap: 2})
}

func TestAKeptMarkReleasesOnlyItsRequest(t *testing.T) {
	p := newProgram(Config{})
	p.own(unsampled(1, 9), p.own(unsampled(2, 1), p.native("kept")))()
	p.own(unsampled(3, 9), p.native("same-trace"))()
	p.keep(unsampled(1, 9))
	p.EndPass(p.now)
	p.own(unsampled(4, 2), p.native("on-a-ring-read-later"))()
	p.EndPass(p.now)
	p.own(unsampled(5, 4), p.native("after-the-root"))()
	testtool.Want(t, "unsampled", p.want(t, "2/kept 4/on-a-ring-read-later 5/after-the-root")[Unsampled], 1)
}

func TestASlowRequestOutwaitsFinishedOnes(t *testing.T) {
	testtool.Slow(t)
	p := newProgram(Config{})
	p.emit(ring.Record{Kind: ring.Start, ID: 1, IsOwn: true, IDs: unsampled(1, 0)})
	p.own(unsampled(2, 1), p.native("early"))()
	fast := p.native(strings.Repeat("x", 1000))
	const others = MaxWaiting / 1000
	for i := range others {
		p.own(payload.IDs{Trace: [16]byte{2, byte(i), byte(i >> 8), byte(i >> 16)}, Span: [8]byte{3}}, fast)()
		if p.anchors.bytes > maxLiveWaiting+2000 {
			t.Fatalf("%d bytes wait", p.anchors.bytes)
		}
	}
	p.emit(ring.Record{Kind: ring.End, ID: 1})
	p.keep(unsampled(1, 0))
	testtool.Want(t, "unsampled", p.want(t, "2/early")[Unsampled], others)
	testtool.Want(t, "bytes left", p.anchors.bytes, 0)
}

func TestOnlySlowStepsAreSent(t *testing.T) {
	p := newProgram(Config{Sampler: sdktrace.NeverSample(), Rules: testtool.Must(keep.ParseRules("1s"))})
	for _, load := range []int{1, 1, 400, 1} {
		p.native("step", p.native("load", p.sleep(time.Duration(load)*time.Millisecond)), p.native("compute", p.sleep(700*time.Millisecond)))()
	}
	testtool.Want(t, "unsampled", p.want(t, "0/step 0/step/compute 0/step/load")[Unsampled], 9)
	var root string
	for _, kv := range p.sent[0].Attributes {
		root += fmt.Sprintf(" %s=%s", kv.Key, attrs.Text(kv.Value))
	}
	testtool.WantIn(t, root, "rangebridge.kept=1s", "rangebridge.culprit=load", "rangebridge.culprit_self_ms=400.001")
}

func TestTheProfileHasUnsampledAndOwnRanges(t *testing.T) {
	recording := NewRecording(0)
	p := newProgram(Config{Recording: recording, MinDuration: time.Millisecond})
	p.own(unsampled(1, 0), p.native("short"), p.native("long", p.sleep(time.Second)))()
	var got []string
	for _, r := range recording.Profile(p.now).Ranges {
		got = append(got, fmt.Sprint(r.Name, r.Parent, r.End-r.Start))
	}
	testtool.Want(t, "ranges", got, []string{"guard-1 1.000005s", "long0 1.000001s"})
}

func TestTheProfileHasAWorkerUnderItsCaller(t *testing.T) {
	recording := NewRecording(0)
	p, caller := newProgram(Config{Recording: recording}), unsampled(1, 0)
	header := func(ids payload.IDs) string { return fmt.Sprintf("traceparent=00-%x-%x-00", ids.Trace, ids.Span) }
	// The worker's records are later, but are read first.
	p.thread.Ring, p.now = 1, time.Second
	p.native(header(caller), p.native("work", p.native("part")))()
	p.native(header(unsampled(2, 0)), p.native("for a stranger"))()
	p.thread.Ring, p.now = 0, 0
	p.own(caller, p.sleep(2*time.Second))()
	var got []string
	for _, r := range recording.Profile(p.now).Ranges {
		got = append(got, fmt.Sprint(r.Name, " under ", r.Parent))
	}
	testtool.Want(t, "ranges", got, []string{"guard under -1", "work under 0", "part under 1", "for a stranger under -1"})
}

func TestAMarkOutlastsItsShortRangeInTheProfile(t *testing.T) {
	recording := NewRecording(0)
	p := newProgram(Config{Recording: recording, MinDuration: time.Millisecond})
	p.native("short", func() {
		p.emit(ring.Record{Kind: ring.Mark})
		p.Handle(&ring.Record{Kind: ring.Mark, Thread: &ring.Thread{Ring: 1}}) // earlier, but read later
	})()
	marks := recording.Profile(p.now).Marks
	testtool.Want(t, "their ranges", []int32{marks[0].Range, marks[1].Range}, []int32{-1, -1})
}

func TestAProfileWithNoRangesSaysWhy(t *testing.T) {
	testtool.WantIn(t, fmt.Sprint(NewRecording(0).Profile(time.Second).Notes), "has no ranges: the command made none")
}

func TestAKeptRequestSendsNothingUnderADroppedSpan(t *testing.T) {
	for name, keptSpan := range map[string]byte{"the root is a range": 1, "the root is no range": 9} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(Config{})
			p.openSpan("request", unsampled(1, 9), true)
			p.native("before")()
			p.own(unsampled(2, 1), p.native("dropped"), p.own(unsampled(3, 2), p.native("deeper")))()
			p.keep(unsampled(keptSpan, 0))
			p.EndPass(0)
			p.EndPass(0)
			p.own(unsampled(4, 1), p.native("dropped late"))()
			p.native("after")()
			p.crash(false)
			testtool.Want(t, "unsampled", p.want(t, "1/after 1/before")[Unsampled], 3)
		})
	}
}
