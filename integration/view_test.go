//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// spanLines writes OTLP JSON. Ids are small numbers, and times are milliseconds.
type spanLines struct {
	strings.Builder
	service string
	trace   int
	// more is further fields of the next span.
	more params
}

func spanID(n int) string { return fmt.Sprintf("a%015x", n) }

func traceID(n int) string { return fmt.Sprintf("4bf92f3577b34da6%016x", n) }

func stringAttributes(pairs ...string) (list []params) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, params{"key": pairs[i], "value": params{"stringValue": pairs[i+1]}})
	}
	return list
}

func (f *spanLines) add(id, parent int, name string, start, end float64, attributes ...string) {
	at := func(ms float64) string { return strconv.FormatInt(1772373900e9+int64(f.trace)*1e9+int64(ms*1e6), 10) }
	span := params{"traceId": traceID(f.trace), "spanId": spanID(id), "name": name, "startTimeUnixNano": at(start), "endTimeUnixNano": at(end)}
	if span["attributes"] = stringAttributes(attributes...); parent != 0 {
		span["parentSpanId"] = spanID(parent)
	}
	for key, value := range f.more {
		span[key] = value
	}
	export := params{"resource": params{"attributes": stringAttributes("service.name", f.service)}, "scopeSpans": []params{{"spans": []params{span}}}}
	f.more = nil
	fmt.Fprintf(f, "%s\n", testtool.Must(json.Marshal(params{"resourceSpans": []params{export}})))
}

func blames(name string, id int, self, usual float64, more ...string) []string {
	return append([]string{
		"rangebridge.kept", "p99", "rangebridge.culprit", name, "rangebridge.culprit_span_id", spanID(id),
		"rangebridge.culprit_self_ms", fmt.Sprint(self), "rangebridge.culprit_usual_ms", fmt.Sprint(usual),
	}, more...)
}

// pageOf returns the path of the page that view makes of the files.
func pageOf(t testing.TB, files ...*spanLines) string {
	dir := t.TempDir()
	args := []string{build(t, "cmd/rangebridge"), "view", "--output", filepath.Join(dir, "page.html")}
	for i, f := range files {
		args = append(args, fmt.Sprint(i, ".jsonl"))
		writeFile(t, filepath.Join(dir, args[len(args)-1]), f.String())
	}
	return strings.TrimSpace(sh(t, dir, nil, args...))
}

func placeOf(trace int) string { return "request=" + traceID(trace) + "-" + spanID(1) }

// outage has three requests that waited for a lock in another service, one that hangs, and one that was throttled.
func outage() (front, store *spanLines) {
	front, store = &spanLines{service: "front"}, &spanLines{service: "store"}
	for trace := 1; trace <= 3; trace++ {
		lock := float64(200 * trace)
		front.trace, store.trace = trace, trace
		front.add(1, 0, "GET /cart", 0, lock+50, blames("call", 2, lock+40, 40, "rangebridge.culprit_peer", "store:80")...)
		front.add(2, 1, "call", 5, lock+45)
		front.add(6, 1, "prefetch", 6, 30)
		store.add(3, 2, "GET /stock", 6, lock+44, blames("reserve", 4, lock, 1,
			"rangebridge.why", "lock", "rangebridge.why_at", "stock.Reserve stock.go:12", "rangebridge.why_ms", fmt.Sprint(lock-20))...)
		store.more = params{"events": []params{{"name": "retry"}}, "links": []params{{"traceId": traceID(5), "spanId": spanID(1)}}}
		store.add(4, 3, "reserve", 7, lock+7, "sku", fmt.Sprint("sku-", trace))
		store.add(5, 4, "lock", 27, lock+7, "rangebridge.inferred", "true", "rangebridge.why", "lock",
			"code.stacktrace", "sync.(*Mutex).Lock\n\tmutex.go:46\nstock.Reserve\n\tstock.go:12")
		for n := range 300 {
			store.add(100+n, 3, "scan", lock+8+float64(n)/10, lock+8.1+float64(n)/10)
		}
	}
	front.trace = 4
	front.add(11, 0, "GET /feed", 0, 200, blames("render", 12, 199, 2, "rangebridge.snapshot", "1", "rangebridge.unfinished", "true")...)
	front.add(1, 0, "GET /feed", 0, 500, blames("render", 2, 499, 2, "rangebridge.snapshot", "2", "rangebridge.unfinished", "true")...)
	front.add(2, 1, "render", 1, 500, "rangebridge.unfinished", "true")
	front.trace = 5
	front.add(1, 0, "GET /cart", 0, 90, "rangebridge.kept", "p99", "rangebridge.why", "throttled", "rangebridge.why_ms", "80")
	return front, store
}

const selected = `[aria-selected="true"] .label`

func TestThePageOfAnOutage(t *testing.T) {
	front, store := outage()
	page, b := pageOf(t, store, front), startBrowser(t)
	for name, check := range map[string]func(*testing.T, *browser, string){
		"opens on the answer": opensOnTheAnswer, "shows a request": showsARequest, "shows a hang": showsAHang,
		"works by keyboard": worksByKeyboard, "filters": filters, "fits any window and scheme": fitsAnyWindow,
	} {
		t.Run(name, func(t *testing.T) {
			b.t = t
			check(t, b, page)
			b.wantQuiet(page)
		})
	}
}

func opensOnTheAnswer(t *testing.T, b *browser, page string) {
	b.open(page, "")
	testtool.Want(t, "the headline", b.text("h1"), "5 requests: 5 slow, 1 unfinished")
	testtool.Want(t, "the groups", strings.Split(b.text(".group > summary"), "|"), []string{
		"front GET /cart ▲ culpritstore reserve, waiting for a lock stock.Reserve stock.go:12 3 1.2 s",
		"front GET /feed⋯ unfinished ▲ culpritrender 1 ≥ 497 ms",
		"front GET /cart throttled by its CPU limit 1 80 ms",
	})
	testtool.Want(t, "the first group's requests", b.text(".request-line .took"), "650 ms|450 ms|250 ms")
	testtool.Want(t, "its bars", b.eval(`document.querySelector(".bars").getAttribute("d").match(/M/g).length`), "3")
	b.click(".request-line")
	b.await(`document.querySelector(".tree")`)
	testtool.Want(t, "the link", b.eval("location.hash"), "#"+placeOf(3))
	b.open(page, placeOf(99))
	testtool.WantIn(t, b.text("main"), "is not on this page", "5 requests")
}

func showsARequest(t *testing.T, b *browser, page string) {
	b.open(page, placeOf(1))
	testtool.Want(t, "the sentence", b.text(".sentence"), "Took 250 ms. It waited for call (to store:80): 240 ms, usually 40 ms. "+
		"In store, the culprit is reserve: 200 ms, usually 1 ms. It was waiting for a lock for 180 ms at stock.Reserve stock.go:12.")
	testtool.Want(t, "the lines", b.text(".tree .label"),
		"▾ front GET /cart|▾ call ▲ waited|▾ store GET /stock|▾ reserve ▲ culprit|lock inferred|▸ 300 × scan|prefetch")
	testtool.Want(t, "off the critical path", b.text(".tree .line:not(.critical) .name"), "lock|prefetch")
	testtool.Want(t, "the culprit's times", b.text(`[aria-selected="true"] .number`), "200 ms|1 ms|200 ms")
	testtool.WantIn(t, b.text(".panel"), "sync.(*Mutex).Lock mutex.go:46 stock.Reserve stock.go:12", "sku sku-1", "retry at 7 ms", traceID(5))

	b.click(`.tree [aria-expanded="false"] .twisty`)
	testtool.Want(t, "lines, with the calls unfolded", b.eval(`document.querySelectorAll(".tree .line").length`), "307")
	b.click(".sentence button:last-of-type")
	b.click(".panel a")
	b.await(`document.querySelector(".list")`)
	testtool.WantIn(t, b.text(".request-line"), traceID(5))

	b.open(page, placeOf(5))
	testtool.Want(t, "with no culprit", b.text(".sentence"), "Took 90 ms. The whole process was throttled by its CPU limit for 80 ms.")
}

func showsAHang(t *testing.T, b *browser, page string) {
	b.open(page, placeOf(4))
	testtool.WantIn(t, b.text(".answer"), "⋯ snapshot 2", "Still running after 500 ms", "render: at least 499 ms")
	testtool.Want(t, "the open range", b.text(selected)+" "+b.text(`[aria-selected="true"] .length`), "render ▲ culprit ⋯ open ≥ 499 ms")
	b.click(`.facts a[href*="request"]`)
	b.await(`document.querySelector("h1").innerText.includes("snapshot 1")`)
}

func worksByKeyboard(t *testing.T, b *browser, page string) {
	b.open(page, "")
	b.press("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "Enter")
	b.await(`document.querySelector(".tree")`)
	testtool.Want(t, "the second request", b.eval("location.hash"), "#"+placeOf(2))
	for _, step := range [][2]string{
		{"ArrowDown", "lock inferred"}, {"ArrowLeft", "▾ reserve ▲ culprit"}, {"ArrowLeft", "▸ reserve ▲ culprit"}, {"ArrowDown", "▸ 300 × scan"},
		{"ArrowRight", "▾ 300 × scan"}, {"ArrowRight", "scan"}, {"End", "prefetch"}, {"z", "prefetch"}, {"Home", "▾ front GET /cart"}, {"Enter", "▸ front GET /cart"},
	} {
		b.press(step[0])
		testtool.Want(t, "after "+step[0], b.text(".line:focus"+selected), step[1])
	}
	testtool.Want(t, "the zoomed axis", b.text(".axis span"), "6 ms|18 ms|30 ms")
	b.press("Escape")
	b.await(`document.querySelector(".list")`)
	testtool.Want(t, "the focus, back in the list", b.text(":focus .took"), "450 ms")
}

func filters(t *testing.T, b *browser, page string) {
	for typed, want := range map[string]string{
		"SKU-2 cart": "450 ms", "throttled": "90 ms", "unfinished": "≥ 500 ms", "nowhere": "", strings.ToUpper(traceID(1)): "250 ms",
		"traceparent: 00-" + traceID(2) + "-00f067aa0ba902b7-01": "450 ms", "jaeger/trace/" + traceID(3) + "?uiFind=x": "650 ms", spanID(11): "≥ 500 ms",
	} {
		b.open(page, "")
		b.press("/")
		b.paste(typed)
		testtool.Want(t, typed, b.text(".request-line .took"), want)
	}
	b.open(page, "")
	b.press("/")
	b.paste(spanID(399))
	b.press("Enter")
	b.await(`document.querySelector(".tree")`)
	testtool.Want(t, "the span that was asked for, out of its fold", b.text(selected), "scan match")
}

// leastContrast is that of any text on the page against what lies behind it, as WCAG measures it.
const leastContrast = `(() => {
	const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((c) => c / 255)
		.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = (e) => ((colour) => (colour.endsWith(", 0)") ? behind(e.parentElement) : colour))(getComputedStyle(e).backgroundColor);
	return Math.min(...[...document.querySelectorAll("main *")].filter((e) => [...e.childNodes].some((n) => n instanceof Text))
		.map((e) => light(getComputedStyle(e).color) / light(behind(e))).map((ratio) => Math.max(ratio, 1 / ratio)));
})()`

const overflows = "document.documentElement.scrollWidth > innerWidth"

func fitsAnyWindow(t *testing.T, b *browser, page string) {
	defer b.resize(1400, 900)
	papers := map[string]bool{}
	for scheme, width := range map[string]int{"light": 320, "dark": 760} {
		b.resize(width, 700)
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
		for _, place := range []string{"", placeOf(1), placeOf(4)} {
			b.open(page, place)
			testtool.Want(t, fmt.Sprint(place, " overflows at ", width), b.eval(overflows), "false")
			testtool.Want(t, place+" is legible in "+scheme, b.eval(leastContrast+" >= 4.5"), "true")
		}
		papers[b.eval("getComputedStyle(document.body).backgroundColor")] = true
	}
	testtool.Want(t, "backgrounds", len(papers), 2)
}

func TestThePageOfAnErrorStorm(t *testing.T) {
	f := &spanLines{}
	fail := func(message string) { f.more = params{"status": params{"code": 2, "message": message}} }
	for i, message := range []string{"no room for 17", "no room for 18", "disk full", ""} {
		if f.trace, f.service = i+1, "front"; message != "" {
			fail("")
		}
		f.add(1, 0, "GET /cart", 0, 5, "rangebridge.kept", "error", "rangebridge.skipped_requests", "10")
		f.service = "store"
		fail(message)
		f.add(2, 1, "read", 1, 4, "http.response.status_code", "503")
	}
	f.trace, f.service = 5, "front"
	f.add(1, 0, "GET /cart", 0, 90, blames("call", 2, 88, 8)...)
	f.add(2, 1, "call", 1, 89)
	f.service = "store"
	f.add(3, 2, "read", 2, 88, "rangebridge.kept", "p99", "rangebridge.why", "throttled", "rangebridge.why_ms", "80")

	page, b := pageOf(t, f), startBrowser(t)
	b.open(page, "")
	testtool.Want(t, "the headline", b.text("h1"), "5 requests: 1 slow, 3 failed, 1 with an error inside")
	testtool.WantIn(t, b.text(".notes"), "skipped", ": 40.")
	testtool.Want(t, "the groups", strings.Split(b.text(".group > summary"), "|"), []string{
		"front GET /cart ✕ failedin store read 2 × no room for 17 1 × disk full 3 –",
		"front GET /cart error insideat store read HTTP 503 1 –",
		"front GET /cart store was throttled by its CPU limit 1 80 ms",
	})
	b.open(page, placeOf(3))
	testtool.WantIn(t, b.text(".sentence"), "It failed in store's read: disk full.")
	b.open(page, placeOf(4))
	testtool.WantIn(t, b.text(".sentence"), "Its own status is no error, but there was one in store's read: HTTP 503.")
	b.open(page, "filter=failed")
	testtool.Want(t, "those that failed", b.text("h1"), "3 requests on this page matched")
	b.wantQuiet(page)
}

func TestNamesStayTextOnThePage(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	defer server.Close()
	names := []string{
		`</script><script>document.title="ran"</script>`, `<img src="` + server.URL + `" onerror="document.title='ran'">`, `<!--<script>`,
		`"'><a href="javascript:1">`, "{{.Script}}${1}&lt;", "__proto__", "constructor", "a\u202eb\u2028c\x1bd", strings.Repeat("W", 900),
	}
	f := &spanLines{}
	for i, name := range names {
		f.trace, f.service = i+1, name
		f.add(1, 0, name, 0, 100, blames(name, 2, 90, 1, "rangebridge.why", name, "rangebridge.why_at", name, "rangebridge.culprit_peer", name, "rangebridge.kept", name)...)
		f.more = params{"events": []params{{"name": name, "attributes": stringAttributes(name, name)}}, "status": params{"code": 2, "message": name}}
		f.add(2, 1, name, 1, 99, name, name)
		f.add(3, 2, name, 2, 98, "rangebridge.inferred", "true", "rangebridge.why", name, "code.stacktrace", name)
	}
	page, b := pageOf(t, f), startBrowser(t)
	b.resize(400, 800)
	const foreign = `document.querySelectorAll("main :is(img, script, a:not([href^='#']))").length`
	for i, name := range names {
		shown := strings.NewReplacer("\u202e", `\u202e`, "\u2028", `\u2028`, "\x1b", `\x1b`).Replace(name)
		for place, parts := range map[string][]string{"": {".title b", ".reason b", ".cause code"}, placeOf(i + 1): {"h1 b", ".sentence button", ".panel h2", ".panel pre"}} {
			b.open(page, place)
			for _, part := range parts {
				testtool.WantIn(t, "|"+b.text(part)+"|", "|"+shown+"|")
			}
			testtool.Want(t, "foreign elements, and overflow", b.eval("["+foreign+","+overflows+"]"), "0,false")
		}
	}
	b.open(page, "filter=%3Cimg")
	testtool.Want(t, "a filter in the link", b.text("h1"), "1 request on this page matched")
	b.wantQuiet(page)

	// The policy would stop what a fault let through, and this test would see the complaint.
	testtool.Want(t, "markup", b.eval(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`), "TypeError")
	testtool.Want(t, "a request", b.eval(fmt.Sprintf(`await fetch(%q).then(() => "sent", () => "refused")`, server.URL)), "refused")
	testtool.WantIn(t, strings.Join(b.complaints, ""), "Content Security Policy")
	testtool.Want(t, "requests to the server", asked.Load(), 0)
}

// largePages are of 1,000 requests of 30 ranges, and of one of 10,000 in each shape. The last range is the culprit.
func largePages(t testing.TB) map[string]string {
	pages, many := map[string]string{}, &spanLines{service: "many"}
	for many.trace = 1; many.trace <= 1000; many.trace++ {
		many.add(1, 0, fmt.Sprint("GET /", string(rune('a'+many.trace%26))), 0, 300, blames("last", 30, 200, 1)...)
		for id := 2; id < 30; id++ {
			many.add(id, id/2, fmt.Sprint("op", id), float64(id), 60, "db.statement", fmt.Sprint("SELECT * FROM orders WHERE id = ", many.trace*id))
		}
		many.add(30, 1, "last", 100, 300)
	}
	pages["requests"] = pageOf(t, many)
	for shape, parent := range map[string]func(int) int{"wide": func(int) int { return 1 }, "deep": func(id int) int { return id - 1 }} {
		f := &spanLines{service: shape, trace: 1}
		f.add(1, 0, "GET /", 0, 300, blames("last", 10_000, 200, 1)...)
		for id := 2; id < 10_000; id++ {
			f.add(id, parent(id), fmt.Sprint("op", id), float64(id)/100, 300, "n", strconv.Itoa(id))
		}
		f.add(10_000, parent(10_000), "last", 100, 300)
		pages[shape] = pageOf(t, f)
	}
	return pages
}

func TestALargePageDrawsOnlyAFewHundredLines(t *testing.T) {
	b := startBrowser(t)
	for shape, page := range largePages(t) {
		b.requests = nil
		for _, place := range []string{"", placeOf(1)} {
			b.open(page, place)
			testtool.Want(t, shape+" has few elements", b.eval(`document.querySelectorAll("*").length < 8000`), "true")
		}
		testtool.Want(t, shape+" opens at its sentence", b.text(selected)+" "+b.eval("scrollY"), "last ▲ culprit 0")
		b.press("Home")
		testtool.WantIn(t, b.text(selected), "GET /")
		b.wantQuiet(page)
	}
}

// BenchmarkPage gives the time from the start of loading until a request has been drawn. The list is made on the way.
func BenchmarkPage(b *testing.B) {
	tab := startBrowser(b)
	for shape, page := range largePages(b) {
		b.Run(shape, func(b *testing.B) {
			var total float64
			for b.Loop() {
				tab.open(page, placeOf(1))
				total += testtool.Must(strconv.ParseFloat(tab.eval("performance.now()"), 64))
			}
			b.ReportMetric(total/float64(b.N), "ms/open")
		})
	}
}
