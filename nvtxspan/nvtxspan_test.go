package nvtxspan_test

import (
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/sinktest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/nvtxspan"
)

var native = &sinktest.Native{
	EnvVar: nvtxspan.EnvVar, Attach: testtool.NVTX, Log: func(r *testtool.Result) *testtool.Log { return r.NVTX },
	Broken:    map[string]string{"DECLINE": "declined", "NO_POP": "nvtxDomainRangePop"},
	Available: nvtxspan.Available, Attached: nvtxspan.Attached, Err: nvtxspan.Err,
	RangePush: nvtxspan.RangePush, RangePop: nvtxspan.RangePop, Range: nvtxspan.Range,
	Mark: nvtxspan.Mark, NameThread: nvtxspan.NameThread, Counter: nvtxspan.Counter, Flush: nvtxspan.Flush,
}

func TestConformance(t *testing.T) { sinktest.Run(t, native.Recorder(testtool.NVTX())) }

func TestPlainAPI(t *testing.T) { native.RunPlain(t) }

// everything makes each kind of call, twice.
func everything() {
	e := engine.Default
	for _, pin := range []bool{true, false} {
		event := engine.Event{
			Label: e.Label(e.Domain("lib"), "range"),
			Site:  &engine.Site{Color: 0xff112233, Category: 7, Pin: pin},
			IDs:   payload.IDs{Trace: [16]byte{1}, Span: [8]byte{0xfe, 7: 1}},
		}
		r := &engine.Range{Event: event}
		e.Begin(r, nil, nil)
		e.Mark(nil, &engine.Mark{Event: event})
		e.Count("count", 1)
		nvtxspan.NameThread("thread")
		r.End()
	}
}

func TestNamesAreRegisteredOnceAndKeepTheirStyle(t *testing.T) {
	log := testtool.Run(t, everything, testtool.NVTX()).NVTX
	log.WantOutline(t, "range ~range")
	for _, e := range log.Named("range") {
		if f := e.Fields; f["color"] != "ff112233" || f["category"] != "7" || f["registered"] != "1" || f["rangebridge"] != "1" {
			t.Errorf("%s has %v", e.Call, f)
		}
	}
	if n := len(log.Calls("string")); n != 1 {
		t.Errorf("%d names were registered, want 1", n)
	}
}

func TestAToolWithoutPayloadsGetsSpanIDs(t *testing.T) {
	for _, variant := range []string{"NO_EXTENSIONS", "OLD_PAYLOADS"} {
		t.Run(variant, func(t *testing.T) {
			r := testtool.Run(t, everything, testtool.NVTX(variant))
			r.WantWarnings(t, "only span ids")
			r.NVTX.WantOutline(t, "range ~range")
			for _, e := range r.NVTX.Named("range") {
				testtool.Want(t, e.Call+"'s payload", e.Fields["u64"], "fe00000000000001")
			}
		})
	}
}

func TestRangesWithoutIDsMissNoPayloads(t *testing.T) {
	r := testtool.Run(t, func() {
		nvtxspan.Range("plain")()
		nvtxspan.Flush()
	}, testtool.NVTX("NO_EXTENSIONS"))
	r.NVTX.WantOutline(t, "plain")
	r.WantWarnings(t)
}

func start(name string, pin bool) *engine.Range {
	e := engine.Default
	r := &engine.Range{Event: engine.Event{Label: e.Label(e.Domain(""), name), Site: &engine.Site{Pin: pin}}}
	e.Begin(r, nil, nil)
	return r
}

func TestSlotsClearedMidRunAreNotCalled(t *testing.T) {
	log := testtool.Run(t, func() {
		pushed, started := start("pushed", true), start("started", false)
		nvtxspan.Counter("count", 1)
		nvtxspan.Mark("clear")
		pushed.End()
		started.End()
		nvtxspan.Counter("count", 2)
		nvtxspan.Counter("new", 3)
		everything()
	}, testtool.NVTX()).NVTX
	testtool.Want(t, "the ranges", log.Outline(), "pushed ~started")
	testtool.Want(t, "counter values", len(log.Calls("count")), 1)
}

func TestARangeThatTheToolMissedIsNotClosed(t *testing.T) {
	log := testtool.Run(t, func() {
		outer := start("outer", true)
		nvtxspan.Mark("clear")
		pushed, started := start("pushed", true), start("started", false)
		nvtxspan.Mark("restore")
		pushed.End()
		started.End()
		start("inner", true).End()
		outer.End()
	}, testtool.NVTX()).NVTX
	log.WantOutline(t, "outer outer/inner")
}

func TestEmptySlotsAreNotCalled(t *testing.T) {
	testtool.Run(t, everything, testtool.NVTX("ONLY_PUSH")).NVTX.WantOutline(t, "range")
}
