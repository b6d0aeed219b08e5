package profiler_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

var (
	background = context.Background()
	provider   = bridge.NewTracerProvider()
	formats    = []profiler.Format{profiler.Summary, profiler.ChromeTimeline, profiler.MemoryFlow}
)

func guard(name string, opts ...bridge.GuardOption) *bridge.Guard {
	return bridge.NewGuard(name, append(opts, bridge.WithTracerProvider(provider))...)
}

func tick(name string) {
	_, span := guard(name).Start(background)
	span.End()
}

// outputs is a profile in all its formats, each checked to be well formed.
type outputs struct {
	text   map[profiler.Format]string
	events []event
	// svgText is what a browser would show, tooltips included.
	svgText string
}

type event struct {
	Ph, Name, Cat string
	Pid, Tid      int
	Ts, Dur       float64
	Args          map[string]json.RawMessage
}

func record(t *testing.T, body func(), opts ...profiler.WindowOption) *outputs {
	t.Helper()
	w := testtool.Must(profiler.Start(append([]profiler.WindowOption{profiler.WithLevel(3)}, opts...)...))
	body()
	p := testtool.Must(w.Stop())
	return parse(t, func(f profiler.Format) []byte {
		var b bytes.Buffer
		if err := p.Write(&b, f); err != nil {
			t.Fatal(err)
		}
		return b.Bytes()
	})
}

func readFiles(t *testing.T, basename string) *outputs {
	t.Helper()
	return parse(t, func(f profiler.Format) []byte {
		data, err := os.ReadFile(basename + "." + string(f))
		if err != nil {
			t.Fatal(err)
		}
		return data
	})
}

func parse(t *testing.T, get func(profiler.Format) []byte) *outputs {
	t.Helper()
	o := &outputs{text: map[profiler.Format]string{}}
	for _, f := range formats {
		o.text[f] = string(get(f))
		if strings.ContainsFunc(o.text[f], func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s holds a control character", f)
		}
	}
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal([]byte(o.text[profiler.ChromeTimeline]), &file); err != nil {
		t.Fatal(err)
	}
	o.events = file.TraceEvents
	for d := xml.NewDecoder(strings.NewReader(o.text[profiler.MemoryFlow])); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return o
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			o.svgText += string(token)
		case xml.StartElement:
			if token.Name.Local == "script" || slices.ContainsFunc(token.Attr, func(a xml.Attr) bool { return a.Value == "NaN" || strings.HasSuffix(a.Value, "Inf") }) {
				t.Errorf("the picture has %v", token)
			}
		}
	}
}

// phase leaves out the GC pauses, which come when they will.
func (o *outputs) phase(ph string) []event {
	return slices.DeleteFunc(slices.Clone(o.events), func(e event) bool { return e.Ph != ph || e.Cat == "gc" })
}

func (o *outputs) slices() string {
	var names []string
	for _, e := range o.phase("X") {
		names = append(names, e.Name)
	}
	return strings.Join(names, ", ")
}

func (o *outputs) wantSlices(t *testing.T, want string) {
	t.Helper()
	if got := o.slices(); got != want {
		t.Errorf("slices are %q, want %q", got, want)
	}
}

func (o *outputs) wantEverywhere(t *testing.T, text string) {
	t.Helper()
	for f, got := range o.text {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %q:\n%.2000s", f, text, got)
		}
	}
}

func number(text string) float64 { return testtool.Must(strconv.ParseFloat(text, 64)) }
