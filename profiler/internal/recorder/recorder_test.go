package recorder_test

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/sinktest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler/internal/recorder"
)

func asEvent(call, domain, name string, ids, link *payload.IDs) *testtool.Event {
	event := &testtool.Event{Call: call, Domain: domain, Name: name, Fields: map[string]string{}}
	for word := range strings.FieldsSeq(string(payload.AppendText(nil, ids, link))) {
		key, value, _ := strings.Cut(word, "=")
		event.Fields[key] = value
	}
	return event
}

func asLog(c *profile.Profile) *testtool.Log {
	log := &testtool.Log{}
	for _, r := range c.Ranges {
		e := asEvent("push", r.Domain, r.Name, &r.IDs, nil)
		if e.Start = r.Start; !r.Clipped {
			e.End = r.End
		}
		log.Events = append(log.Events, e)
	}
	for _, m := range c.Marks {
		log.Events = append(log.Events, asEvent("mark", "", m.Name, &m.IDs, &m.Link))
	}
	for _, s := range c.Samples {
		log.Events = append(log.Events, &testtool.Event{Call: "count", Name: s.Name, Fields: map[string]string{"value": fmt.Sprint(s.Value)}})
	}
	return log
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(_ *testing.T, script func()) *testtool.Log {
		process := engine.Default
		defer func() { engine.Default = process }()
		engine.Default = engine.New(engine.BudgetFromEnv)
		r := recorder.New(recorder.DefaultLimit, false)
		engine.Default.Observe(r)
		script()
		c, _ := r.Stop()
		return asLog(c)
	})
}

func TestBytesForEachRange(t *testing.T) {
	const ranges = 200_000
	e := engine.New(engine.BudgetFromEnv)
	event := &engine.Event{Label: e.Label(e.Domain(""), "range"), Site: &engine.Site{}}
	before := testtool.Heap()
	r := recorder.New(ranges, false)
	for range ranges {
		r.End(r.Begin(event, engine.State{}), event, engine.Outcome{})
	}
	recording := (testtool.Heap() - before) / ranges
	c, _ := r.Stop()
	if kept := unsafe.Sizeof(c.Ranges[0]); len(c.Ranges) != ranges || recording > 128 || kept > 128 {
		t.Errorf("%d ranges take %d bytes each in the window, and %d after", len(c.Ranges), recording, kept)
	}
}
