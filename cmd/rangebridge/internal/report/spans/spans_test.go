package spans_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spanstest"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var request = []spanstest.Span{
	{Trace: 1, ID: 1, Name: "GET /a", End: 10, Kind: spanstest.Server, Event: "cache miss", Attributes: spanstest.With(nil, "rangebridge.kept", "p99", "rangebridge.unsampled", true)},
	{Trace: 1, ID: 2, Parent: 1, Name: `"resourceSpans":`, Start: 1, End: 9, Kind: spanstest.Client, Error: "refused", Link: [2]int{1, 7}},
	{Trace: 1, ID: 3, Parent: 2, Name: "resourceSpans", Start: 2, End: 8, Service: "store", Attributes: spanstest.With(nil, "rangebridge.unfinished", true)},
	{Trace: 1, ID: 4, Parent: 3, Name: "lock", Start: 3, End: 7, Service: "store", Attributes: spanstest.With(nil, "rangebridge.inferred", true)},
}

// describe lists all that was read, apart from the attributes.
func describe(p *profile.Profile) (lines []string) {
	ms := func(d time.Duration) int64 { return time.Unix(0, int64(d)).Sub(spanstest.Epoch).Milliseconds() }
	for _, r := range p.Ranges {
		lines = append(lines, fmt.Sprintf("%s %s %d<%d %d-%d traits=%b open=%t sampled=%t", r.Service, r.Name, r.IDs.Span[7], r.IDs.Parent[7], ms(r.Start), ms(r.End), r.Traits, r.Clipped, r.IDs.Sampled))
	}
	for _, m := range p.Marks {
		lines = append(lines, fmt.Sprintf("%s in %d at %d, link=%d inferred=%v", m.Name, m.Range, ms(m.At), m.Link.Span[7], m.Length))
	}
	return lines
}

var wanted = []string{
	"shop GET /a 1<0 0-10 traits=1010 open=false sampled=false",
	`shop "resourceSpans": 2<1 1-9 traits=101 open=false sampled=true`,
	"store resourceSpans 3<2 2-8 traits=0 open=true sampled=true",
	"cache miss in 0 at 0, link=0 inferred=0s", "link in 1 at 1, link=7 inferred=0s", "lock in -1 at 3, link=0 inferred=4ms",
}

func readOTLP(text string) (*profile.Profile, error) {
	return spans.ReadOTLP(strings.NewReader(text), true)
}

func indent(lines string) string {
	var out bytes.Buffer
	for line := range strings.Lines(lines) {
		_ = json.Indent(&out, []byte(line), "", "  ") // a fault would show in what is read
	}
	return out.String()
}

func TestOTLPIsReadHoweverItIsLaidOut(t *testing.T) {
	lines := spanstest.OTLP(request...)
	for how, text := range map[string]string{
		"lines": lines, "with no last newline": strings.TrimSpace(lines), "CRLF and empty lines": strings.ReplaceAll(lines, "\n", "\r\n\r\n"),
		"indented": indent(lines), "a space before the colon": strings.ReplaceAll(indent(lines), `Spans": [`, `Spans" : [`),
		"one document": strings.ReplaceAll(lines, "]}\n"+`{"resourceSpans":[`, ","),
		"a list":       "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + "]",
		"Jaeger's API": `{"result":` + strings.ReplaceAll(strings.TrimSpace(lines), "\n", "}\n"+`{"result":`) + "}",
		"protobuf's own": strings.NewReplacer(`"kind":2`, `"kind":"SPAN_KIND_SERVER"`, `"code":2`, `"code":"STATUS_CODE_ERROR"`,
			`"0000000000000002"`, `"AAAAAAAAAAI="`).Replace(lines),
	} {
		for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			p := testtool.Must(spans.ReadOTLP(from, false))
			testtool.Want(t, how, describe(p), wanted)
			testtool.Want(t, how+": notes", p.Notes, nil)
		}
	}
}

func TestAnExportsKeyIsFoundAcrossAnyBuffersEnd(t *testing.T) {
	lines := spanstest.OTLP(request...)
	for padding := 1<<16 - 30; padding < 1<<16+5; padding++ {
		testtool.Want(t, fmt.Sprint(padding), describe(testtool.Must(readOTLP(strings.Repeat(" ", padding)+lines))), wanted)
	}
}

func TestALineThatACrashCutSpoilsNoOther(t *testing.T) {
	whole, last := spanstest.OTLP(request[:2]...), strings.TrimSpace(spanstest.OTLP(request[2]))
	for end := 1; end < len(last); end++ {
		p := testtool.Must(readOTLP(whole + last[:end]))
		testtool.Want(t, last[:end], describe(p)[:2], wanted[:2])
		testtool.Want(t, last[:end], p.Notes, []string{"The last line is cut short, as by a crash. All the whole spans were read."})

		// The next process appends to the file, with or without ending that line.
		for _, between := range []string{"", "\n"} {
			p = testtool.Must(readOTLP(last[:end] + between + whole))
			got := describe(p)
			testtool.Want(t, last[:end], got[len(p.Ranges)-2:len(p.Ranges)], wanted[:2])
			if end >= len(`{"resourceSpans":`) && end < len(last)-1 {
				testtool.Want(t, last[:end], p.Notes, []string{"Exports that are cut short or damaged, from line 1 on, and were read only in part: 1."})
			}
		}
	}
}

func TestSpansAreFoundAmongAProgramsOtherOutput(t *testing.T) {
	p := testtool.Must(readOTLP("listening on :80\n" + spanstest.OTLP(request[:2]...) + `{"resourceMetrics":[]}` + "\n" + spanstest.OTLP(request[2:]...)))
	testtool.Want(t, "spans", describe(p), wanted)
	testtool.Want(t, "notes", p.Notes, []string{"Lines that are not OTLP spans, which are passed over: 2."})
}

func TestEveryKindOfValueBecomesText(t *testing.T) {
	values := `[{"key":"a","value":{"intValue":9007199254740993}},{"key":"b","value":{"doubleValue":"NaN"}},{"key":"c","value":{}},
		{"key":"d","value":{"arrayValue":{"values":[{"stringValue":"x"},{"boolValue":true},{"kvlistValue":{"values":[{"key":"k","value":{"intValue":"1"}}]}}]}}}]`
	text := strings.Replace(spanstest.OTLP(spanstest.Span{Trace: 1, ID: 1, End: 1}), `"attributes":null`, `"attributes":`+values, 1)
	d := testtool.Must(readOTLP(text)).Ranges[0].Detail
	testtool.Want(t, "attributes", fmt.Sprint(d.All()), `[{a 9007199254740993} {b NaN} {c } {d ["x", true, {"k": 1}]}]`)
	testtool.Want(t, "the resource", d.Resource.Get("service.name"), "shop")
}

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	good, bad := spanstest.OTLP(request[0]), strings.Replace(spanstest.OTLP(request[1]), `"spanId":"0000000000000002"`, `"spanId":"two"`, 1)
	testtool.Want(t, "notes", testtool.Must(readOTLP(good+bad)).Notes, []string{"Spans with no valid ids or start, which are left out: 1."})
	for text, want := range map[string]string{
		bad: "none of its 1 spans has valid ids", `{"resourceLogs":[]}`: "holds no spans", "\n" + good[:99]: "line 2 is cut short or damaged",
	} {
		_, err := readOTLP(text)
		testtool.WantIn(t, fmt.Sprint(err), want)
	}
	_, err := spans.ReadOTLP(io.MultiReader(strings.NewReader(good), iotest.ErrReader(os.ErrPermission)), false)
	testtool.Want(t, "a failed read", err, os.ErrPermission)
}

func TestJaegersJSONGivesWhatOTLPDoes(t *testing.T) {
	download := spanstest.Jaeger(request...)
	list := download[len(`{"data":`) : len(download)-1]
	for how, text := range map[string]string{
		"a download": download, "its list": list, "one trace": list[1 : len(list)-1],
		"two downloads": spanstest.Jaeger(request[:2]...) + "\n" + spanstest.Jaeger(request[2:]...),
		"short ids":     strings.ReplaceAll(download, `"000000000000000`, `"`),
	} {
		testtool.Want(t, how, describe(testtool.Must(spans.ReadJaeger(strings.NewReader(text), true))), wanted)
	}
	for text, want := range map[string]string{
		download[:len(download)-9]: "cut short", `{"data":[{"spans":7}]}`: "damaged near byte", `{"data":null,"errors":[]}`: "holds no spans",
		`{"data":` + strings.Repeat("[", 1<<20): "damaged",
	} {
		_, err := spans.ReadJaeger(strings.NewReader(text), false)
		testtool.WantIn(t, fmt.Sprint(err), want)
	}
}
