package relate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep/rate"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// call plays a worker that serves the span 9 of that trace, which is not sampled.
func (p *program) call(trace int, state string, inside ...func()) {
	header := fmt.Sprintf("00-%032x-09%014x-00", trace, 0)
	p.push(ring.Record{FromEnter: true, Name: []byte(header), Text: []byte(state)}, inside...)
}

func (p *program) infer(load, compute time.Duration) func() {
	return p.native("infer", p.native("load", p.wait(load)), p.native("compute", p.wait(compute)))
}

// culprits describes the spans that have a rule or a culprit. It checks that each culprit was sent.
func (p *program) culprits(t *testing.T) string {
	t.Helper()
	names := map[string]string{}
	for _, s := range p.sent {
		names[fmt.Sprintf("%x", s.ID)] = s.Name
	}
	var list []string
	for _, s := range p.sent {
		testtool.Want(t, "the span that is the culprit", names[said(s, "culprit_span_id")], said(s, "culprit"))
		if rule, culprit := said(s, "kept"), said(s, "culprit"); rule+culprit != "" {
			list = append(list, fmt.Sprintf("%s kept=%s culprit=%s", s.Name, rule, culprit))
		}
	}
	return strings.Join(list, ", ")
}

func TestAWorkerKeepsThePartThatMadeItsCallerSlow(t *testing.T) {
	const whole = "9/infer 9/infer/compute 9/infer/load"
	for _, c := range []struct{ rules, state, spans, culprits string }{
		{"1h", "a=b,rb=1:20000", whole, "infer kept=caller culprit=load"},
		{"1h", "rb=1:-900000", whole, "infer kept=caller culprit="}, // the caller lost the time, before it called
		{"1h", "rb=1:900000", "", ""},
		{"1h", "rb=2:20000", "", ""},
		{"1h", "not a state", "", ""},
		{"1h,local", "rb=1:20000", "", ""},
		{"20ms", "", whole, "infer kept=20ms culprit=load"},
	} {
		p := keeping(c.rules, Config{})
		p.call(1, c.state, p.infer(40*ms, ms))
		p.want(t, c.spans)
		testtool.Want(t, c.rules+" and "+c.state, p.culprits(t), c.culprits)
	}
}

func TestAnAllowanceIsForTheWholeCall(t *testing.T) {
	p := keeping("1h", Config{})
	p.call(1, "rb=1:50000,ot=th:8", p.native("decode", p.wait(30*ms)), p.native("infer", p.wait(30*ms)), p.native("encode", p.wait(ms)))
	p.call(2, "rb=1:50000", p.native("decode", p.wait(30*ms)))
	p.want(t, "9/decode 9/encode 9/infer")
	testtool.Want(t, "verdicts", p.culprits(t), "infer kept=caller culprit=infer")
	testtool.Want(t, "unsampled", p.having("unsampled"), "decode encode infer")
	testtool.Want(t, "the state", p.sent[0].State, "rb=1:50000")
}

func TestAHostileCallerOfAWorkerGetsOnlyItsShare(t *testing.T) {
	p := keeping("1s", Config{})
	for i := range 5000 {
		p.call(1+i, "rb=1:0", p.native("cheap", p.sleep(ms)))
	}
	if most := rate.Burst + 6*rate.PerSecond; len(p.sent) == 0 || len(p.sent) > most {
		t.Errorf("%d were kept, and the rate allows %d", len(p.sent), most)
	}
	p.sent = nil
	p.call(9999, "", p.infer(2*time.Second, ms))
	testtool.Want(t, "verdicts", p.culprits(t), "infer kept=1s culprit=load")
}

func TestAHungWorkerGetsASnapshot(t *testing.T) {
	p := keeping("1h", Config{})
	p.call(1, "rb=1:20000", p.native("infer", p.native("load", p.wait(6*time.Second), func() {
		testtool.Want(t, "verdicts", p.culprits(t), "infer kept=caller culprit=load")
		testtool.Want(t, "unfinished", p.having("unfinished"), "infer load")
	})))
}

func TestAStallUnderAKeptGoRequestIsNamed(t *testing.T) {
	for _, c := range []struct {
		load     time.Duration
		kept     bool
		culprits string
	}{{80 * ms, true, "infer kept= culprit=load"}, {ms, true, ""}, {80 * ms, false, ""}} {
		p := keeping("auto", Config{})
		for i := range 200 {
			p.own(payload.IDs{Trace: [16]byte{2, byte(i)}, Span: [8]byte{3}}, p.infer(ms, 10*ms))()
		}
		p.own(unsampled(1, 0), p.infer(c.load, 10*ms))()
		spans := ""
		if c.kept {
			p.keep(unsampled(1, 0))
			spans = "1/infer 1/infer/compute 1/infer/load"
		}
		p.want(t, spans)
		testtool.Want(t, "culprits", p.culprits(t), c.culprits)
	}
}
