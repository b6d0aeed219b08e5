package profiler_test

import (
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestAWindowWithAnythingOfTheProgramsIsNotEmpty(t *testing.T) {
	testtool.SetLevel(t, 1)
	record(t, func() {}).wantEverywhere(t, "The window is empty")
	for what, body := range map[string]func(){
		"a block":   func() { profiler.Alloc(background, "block", 16, 16) },
		"a mark":    func() { bridge.Mark(background, "mark") },
		"a counter": func() { engine.Default.Count("queue", 1) },
	} {
		for format, text := range record(t, body).text {
			if strings.Contains(text, "is empty") || !strings.Contains(text, "has no ranges: no guard") {
				t.Errorf("with %s, the %v does not say that only ranges are lacking", what, format)
			}
		}
	}
}
