package relate

import (
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// openSpan pushes a range of rangebridge's own, which only crash ends.
func (p *program) openSpan(name string, ids payload.IDs, sendable bool) {
	p.emit(ring.Record{Kind: ring.Push, Name: []byte(name), IsOwn: true, IDs: ids, Sendable: sendable})
	p.depth++
}

func (p *program) crash(died bool) {
	for p.depth > 0 {
		p.depth--
		p.emit(ring.Record{Kind: ring.Pop, Depth: p.depth, Unclosed: true, Died: died})
	}
}

func TestACrashSendsTheOpenGoSpans(t *testing.T) {
	for _, rules := range []string{"", "auto"} {
		p := keeping(rules, Config{})
		p.emit(ring.Record{Kind: ring.Start, ID: 1, Name: []byte("request"), IsOwn: true, IDs: unsampled(1, 9), Sendable: true})
		p.own(unsampled(2, 1), p.native("under a span that was lost"))()
		p.openSpan("layer", unsampled(3, 1), true)
		p.native("earlier")()
		p.enter("kernel")
		p.crash(true)
		p.wait(ring.ProcessCheck)()
		p.emit(ring.Record{Kind: ring.End, ID: 1, Unclosed: true, Died: true})
		p.wait(time.Second)()
		testtool.Want(t, "spans sent while the command runs", len(p.sent), 4)
		fates := p.want(t, "9/request 9/request/layer 9/request/layer/earlier 9/request/layer/kernel")
		testtool.Want(t, "fates", fates, [Fates]int{Sent: 4, Own: 1, Unsampled: 1})
		testtool.Want(t, "verdicts", p.culprits(t), "request kept=crash culprit=")
		testtool.Want(t, "unsampled", p.having("unsampled"), "earlier kernel layer request")
		testtool.WantIn(t, p.having("unfinished"), "layer request")
	}
}

func TestACrashSendsNoSpanThatIsDroppedOrMayBeExported(t *testing.T) {
	for name, c := range map[string]struct {
		sendable, died bool
		// disclaimedAt is when, relative to the start of the range, the program disclaimed it.
		disclaimedAt time.Duration
		spans        string
	}{
		"sendable":             {true, true, -ms, "0/request"},
		"dropped":              {false, true, -ms, ""},
		"the program goes on":  {true, false, -ms, ""},
		"it may have exported": {true, true, ms, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(Config{})
			p.now = time.Second
			p.openSpan("request", unsampled(1, 0), c.sendable)
			p.sleep(time.Second)()
			p.crash(c.died)
			p.disclaimedAt = time.Second + c.disclaimedAt
			fates := p.want(t, c.spans)
			testtool.Want(t, "ranges with a fate", fates[Sent]+fates[Own], 1)
		})
	}
}
