package relate

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestPyTorchsCallsShareAName(t *testing.T) {
	recording := NewRecording(0)
	p := keeping("auto", Config{Recording: recording})
	for i := range 201 {
		p.native("step", p.native(fmt.Sprintf(":aten::mm, seq = %d, op_id = %d", i, 2*i), p.wait(100*ms)),
			p.native(fmt.Sprintf(":aten::add, op_id = %d", 2*i+1), p.wait(ms+time.Duration(i/200)*80*ms)))()
	}
	testtool.Want(t, "verdicts", p.verdicts(t), []string{"step p99 aten::add"})
	testtool.WantIn(t, fmt.Sprint(p.sent[1].Attributes), "pytorch.seq", "pytorch.op_id")
	testtool.Want(t, "the name in the profile", recording.Profile(p.now).Ranges[1].Name, "aten::mm")
}

func TestWorkersMakeNoTracesOfOneSpan(t *testing.T) {
	for _, rules := range []string{"", "all"} {
		recording := NewRecording(0)
		p := keeping(rules, Config{Sampler: sdktrace.AlwaysSample(), Recording: recording, OneDNNRepeats: true})
		task := func(domain string, inside ...func()) {
			p.push(ring.Record{Name: []byte("task"), Text: []byte(domain), FromITT: true}, inside...)
		}
		task("dnnl::primitive::execute")
		p.thread = ring.Thread{ID: 1}
		task("dnnl::primitive::execute")
		p.thread = ring.Thread{ID: 2, Name: "TBB Worker Thread"}
		task("tbb", p.native("item"), p.native("request", func() { task("tbb") }))
		p.own(sampled(1, false), p.native("joined"))()
		testtool.Want(t, "left out", p.want(t, "0/request 0/request/task 0/task 1/joined")[OnWorker], 3)
		testtool.Want(t, "ranges in the profile", len(recording.Profile(p.now).Ranges), 8)
	}
	p := keeping("1s", Config{})
	p.thread.Name = "TBB Worker Thread"
	p.native("slow", p.sleep(2*time.Second))()
	p.want(t, "0/slow")
}

func TestASlowStartedRangeIsBlamedAndNotThoseAroundIt(t *testing.T) {
	for name, c := range map[string]struct {
		step    func(p *program, wait func())
		culprit string
	}{
		"the step waits": {func(p *program, wait func()) {
			p.native("launch", p.start(1, "copy"))()
			wait()
			p.stop(1)
		}, " copy"},
		"a range waits, and sees it end": {func(p *program, wait func()) {
			p.start(1, "copy")()
			p.native("sync", wait, func() { p.stop(1) })()
		}, " copy"},
		"a range waits, and then it is ended": {func(p *program, wait func()) {
			p.native("launch", p.start(1, "copy"))()
			p.native("sync", wait)()
			p.stop(1)
		}, " copy"},
		"it is only around a slow range": {func(p *program, wait func()) {
			p.start(1, "phase")()
			p.native("compute", wait)()
			p.stop(1)
		}, ""},
	} {
		p := keeping("auto", Config{})
		for i := range 201 {
			p.native("step", func() { c.step(p, p.sleep(5*ms+time.Duration(i/200)*300*ms)) })()
		}
		testtool.Want(t, name, p.verdicts(t), []string{"step p99" + c.culprit})
	}
}

func caller(flags byte, state string) Caller {
	ids := payload.IDs{Trace: [16]byte{7}, Span: [8]byte{9}, Sampled: flags&1 != 0, Borrowed: true}
	return Caller{IDs: ids, Flags: flags, State: testtool.Must(oteltrace.ParseTraceState(state))}
}

func TestTheRulesApplyUnderTRACEPARENT(t *testing.T) {
	p := keeping("1s", Config{Parent: caller(2, "a=b,ot=th:8;rv:1"), MaxSpans: 3, Sampler: sdktrace.AlwaysSample()})
	for _, load := range []time.Duration{ms, 2 * time.Second, ms, 2 * time.Second} {
		p.step(load, ms)
	}
	p.want(t, "9/step 9/step 9/step/compute 9/step/compute 9/step/load 9/step/load")
	testtool.Want(t, "what is passed on", fmt.Sprint(p.sent[0].Trace[0], p.sent[0].Flags, " ", p.sent[0].State), "7 3 ot=rv:1,a=b")

	// A kept request does not share the cap of the sampled ones.
	p = keeping("1s", Config{Parent: caller(1, "ot=th:8"), MaxSpans: 3})
	for _, load := range []time.Duration{ms, ms, 2 * time.Second} {
		p.step(load, ms)
	}
	testtool.Want(t, "over the cap", p.want(t, "9/step 9/step 9/step/compute 9/step/compute 9/step/load 9/step/load")[OverCap], 3)
	testtool.Want(t, "the state", p.sent[0].State, "ot=th:8")
}

func TestAWorkersFlagsArePassedOn(t *testing.T) {
	p := newProgram(Config{Parent: caller(1, "a=b")})
	p.native(fmt.Sprintf("traceparent=00-%032x-%016x-03", 1, 1), p.native("work"))()
	testtool.Want(t, "flags and state", fmt.Sprint(p.sent[0].Flags, p.sent[0].State), "3")
}

func TestEveryKeptRequestOfOneTraceIsWhole(t *testing.T) {
	testtool.Slow(t)
	const requests, keptEvery = 60_000, 10
	// In the second case, one span that never ends is above them all.
	for _, underOneSpan := range []bool{false, true} {
		p := newProgram(Config{MaxSpans: 10_000})
		if underOneSpan {
			p.emit(ring.Record{Kind: ring.Start, ID: 1, IsOwn: true, IDs: unsampled(9, 0)})
		}
		for i := range requests {
			root := unsampled(1, 9)
			binary.BigEndian.PutUint32(root.Span[4:], uint32(i))
			child := payload.IDs{Trace: root.Trace, Span: root.Span, Parent: root.Span}
			child.Span[0] = 2
			p.own(root, p.native("a"), p.own(child, p.native("b", p.native("c"))))()
			if i%keptEvery == 0 {
				p.keep(root)
			}
			p.EndPass(p.now)
		}
		testtool.Want(t, "sent", p.Finish().Fates[Sent], 3*requests/keptEvery)
	}
}

func TestAKeptGoRequestHasOneCap(t *testing.T) {
	p := newProgram(Config{MaxSpans: 3})
	p.own(unsampled(1, 0), p.native("a"), p.own(unsampled(2, 1), p.native("b", p.native("c"), p.native("d"))))()
	p.keep(unsampled(1, 0))
	testtool.Want(t, "over the cap", p.want(t, "1/a 2/b 2/b/d")[OverCap], 1)
}

func TestAKeptSpanThatWasNoRangeReleasesItsTrace(t *testing.T) {
	p := newProgram(Config{})
	p.own(unsampled(2, 3), p.native("before"))()
	p.keep(unsampled(1, 0))
	p.wait(2 * poll)()
	p.own(unsampled(4, 5), p.native("after"))()
	p.want(t, "2/before 4/after")
}
