// Package sinktest is the conformance suite that every sink passes.
package sinktest

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// Record runs script while the sink under test listens to [engine.Default], and
// returns what the sink received. It is called once in each subtest.
type Record func(t *testing.T, script func()) *testtool.Log

// Run checks what every sink must do.
func Run(t *testing.T, record Record) {
	for name, check := range map[string]func(*testing.T, Record){
		"ids": ids, "ends anywhere": endsAnywhere, "hostile names": hostileNames,
		"marks": marks, "counters": counters, "sleepers": sleepers, "names past the cap": namesPastCap,
	} {
		t.Run(name, func(t *testing.T) { check(t, record) })
	}
}

var (
	pinned = &engine.Site{Pin: true}
	loose  = &engine.Site{}
	some   = payload.IDs{
		Trace: [16]byte{0: 0xab, 15: 1}, Span: [8]byte{0: 0xcd, 7: 2}, Parent: [8]byte{7: 3}, Sampled: true,
	}
)

func event(site *engine.Site, name string, ids payload.IDs) engine.Event {
	return engine.Event{Label: engine.Default.Label(engine.Default.Domain("suite"), name), Site: site, IDs: ids}
}

func begin(site *engine.Site, name string, ids payload.IDs) *engine.Range {
	r := &engine.Range{Event: event(site, name, ids)}
	engine.Default.Begin(r, nil, nil)
	return r
}

// wantFields takes "" for a field that is missing or all zeros.
func wantFields(t *testing.T, e *testtool.Event, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got := e.Fields[key]; got != value && (value != "" || strings.Trim(got, "0") != "") {
			t.Errorf("%q has %s=%q, want %q", e.Name, key, got, value)
		}
	}
}

func ids(t *testing.T, record Record) {
	log := record(t, func() {
		begin(pinned, "pinned", some).End()
		begin(loose, "loose", some).End()
		begin(pinned, "borrowed", payload.IDs{Trace: some.Trace, Span: some.Span, Borrowed: true}).End()
		begin(pinned, "none", payload.IDs{}).End()
	})
	log.WantBalanced(t)
	for _, name := range []string{"pinned", "loose"} {
		e := log.One(t, name)
		if e.Domain != "suite" {
			t.Errorf("%q is in domain %q", name, e.Domain)
		}
		wantFields(t, e, map[string]string{
			payload.KeyTrace: "ab000000000000000000000000000001", payload.KeySpan: "cd00000000000002",
			payload.KeyParent: "0000000000000003", payload.KeySampled: "1", payload.KeyOwnSpan: "1",
		})
	}
	wantFields(t, log.One(t, "borrowed"),
		map[string]string{payload.KeySampled: "0", payload.KeyOwnSpan: "0", payload.KeyParent: ""})
	wantFields(t, log.One(t, "none"), map[string]string{payload.KeyTrace: "", payload.KeySpan: ""})
}

func endsAnywhere(t *testing.T, record Record) {
	const gap = 2 * time.Millisecond
	log := record(t, func() {
		first := begin(loose, "first", some)
		time.Sleep(gap)
		second := begin(loose, "second", some)
		for _, r := range []*engine.Range{first, second, first} {
			time.Sleep(gap)
			var ending testtool.Group
			ending.Go(func() { r.End() })
			ending.Wait()
		}
	})
	log.WantBalanced(t)
	a, b := log.One(t, "first"), log.One(t, "second")
	if a.Start >= b.Start || b.Start >= a.End || a.End >= b.End {
		t.Errorf("first is %v to %v and second %v to %v, want them to overlap", a.Start, a.End, b.Start, b.End)
	}
}

func hostileNames(t *testing.T, record Record) {
	hostile := []string{"", "a\x00b", "100%s %n%n", "bad \xff\xfe", "tab\tline\n", strings.Repeat("é", 40_000)}
	log := record(t, func() {
		outer := begin(pinned, "outer", some)
		for _, name := range hostile {
			begin(pinned, name, some).End()
			begin(loose, name, some).End()
		}
		outer.End()
	})
	log.WantBalanced(t)
	for _, name := range hostile {
		clean := names.Clean(name)
		if n := len(log.Named(clean)); n != 2 || !utf8.ValidString(clean) {
			t.Errorf("%d ranges are named %.40q, want 2", n, clean)
		}
	}
}

func marks(t *testing.T, record Record) {
	log := record(t, func() {
		engine.Default.Mark(nil, &engine.Mark{Event: event(loose, "plain", some)})
		begin(pinned, "range", some).End()
		other := payload.IDs{Trace: [16]byte{15: 0xe}, Span: [8]byte{7: 0xf}}
		engine.Default.Mark(nil, &engine.Mark{Event: event(loose, "link", some), Link: other})
	})
	log.WantBalanced(t)
	wantFields(t, log.One(t, "plain"), map[string]string{payload.KeySpan: "cd00000000000002", payload.KeyLinkSpan: ""})
	wantFields(t, log.One(t, "link"), map[string]string{
		payload.KeySpan:      "cd00000000000002",
		payload.KeyLinkTrace: "0000000000000000000000000000000e", payload.KeyLinkSpan: "000000000000000f",
	})
}

func counters(t *testing.T, record Record) {
	log := record(t, func() {
		engine.Default.Count("queue", 1<<40)
		engine.Default.Count("queue", -3)
	})
	var got []string
	for _, e := range log.Named("queue") {
		got = append(got, e.Fields["value"])
	}
	if want := "[1099511627776 -3]"; fmt.Sprint(got) != want {
		t.Errorf("values are %v, want %v", got, want)
	}
}

// sleepers is the case that an unpinned push and pop gets wrong: a goroutine
// wakes on another thread.
func sleepers(t *testing.T, record Record) {
	const goroutines, each = 64, 20
	nap := func(g int) time.Duration { return time.Duration(1+g%8) * time.Millisecond }
	log := record(t, func() {
		var all testtool.Group
		for g := range goroutines {
			all.Go(func() {
				for range each {
					r := begin(pinned, fmt.Sprint("sleeper ", g), some)
					time.Sleep(nap(g))
					r.End()
				}
			})
		}
		all.Wait()
	})
	log.WantBalanced(t)
	for g := range goroutines {
		right := 0
		for _, e := range log.Named(fmt.Sprint("sleeper ", g)) {
			if e.Call == "push" && e.Parent == nil && e.End-e.Start >= nap(g) {
				right++
			}
		}
		if right != each {
			t.Errorf("goroutine %d has %d right ranges, want %d", g, right, each)
		}
	}
}

func namesPastCap(t *testing.T, record Record) {
	log := record(t, func() {
		for i := range engine.MaxNames {
			event(loose, fmt.Sprint("filler ", i), some)
		}
		begin(pinned, "late %s 1", some).End()
		begin(loose, "late %s 2", payload.IDs{}).End()
		if n := engine.Default.Stats().Unlisted; n != 2 {
			t.Errorf("%d names are counted as unlisted, want 2", n)
		}
	})
	log.WantBalanced(t)
	var got []string
	for _, e := range log.Ranges() {
		if name, shared := e.Fields["name"]; shared {
			got = append(got, name)
		} else {
			got = append(got, e.Name)
		}
	}
	if want := "[late %s 1 late %s 2]"; fmt.Sprint(got) != want {
		t.Errorf("names are %v, want %v", got, want)
	}
	for _, e := range log.Calls("string") {
		if strings.HasPrefix(e.Name, "late") {
			t.Errorf("%q was registered past the cap", e.Name)
		}
	}
}
