package view

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/join"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spanstest"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

type span = spanstest.Span

var with = spanstest.With

func pageWithin(t *testing.T, l limits, requests ...[]span) *pageData {
	t.Helper()
	p := testtool.Must(spans.ReadOTLP(strings.NewReader(spanstest.OTLP(slices.Concat(requests...)...)), true))
	return &testtool.Must(newPage(t.Context(), join.Profiles([]*profile.Profile{p}, true), []string{"file"}, l)).data
}

func pageOf(t *testing.T, requests ...[]span) *pageData {
	t.Helper()
	return pageWithin(t, pageLimits, requests...)
}

// order is a request through two services. Its read takes that long, and so usually 5 ms of 10.
func order(trace int, read float64) []span {
	at := float64(trace) * 1000
	return []span{
		{Trace: trace, ID: 1, Name: "order", Start: at, End: at + read + 5, Kind: spanstest.Server},
		{Trace: trace, ID: 2, Parent: 1, Name: "call", Start: at + 1, End: at + read + 4, Kind: spanstest.Client},
		{Trace: trace, ID: 3, Parent: 2, Service: "store", Name: "serve", Start: at + 2, End: at + read + 3, Kind: spanstest.Server},
		{Trace: trace, ID: 4, Parent: 3, Service: "store", Name: "read", Start: at + 2.5, End: at + read + 2.5},
		{Trace: trace, ID: 5, Parent: 1, Name: "prefetch", Start: at + 1.5, End: at + 3},
	}
}

func usualOrders(n int) (all []span) {
	for i := range n {
		all = append(all, order(100+i, 5)...)
	}
	return all
}

// keptOrder has the verdicts of both services.
func keptOrder(trace int, read float64, why string) []span {
	r := order(trace, read)
	r[0].Attributes = spanstest.Verdict("call", 2, read+3, 8)
	r[2].Attributes = with(spanstest.Verdict("read", 4, read, 5), "rangebridge.why", why, "rangebridge.why_at", "store.Read read.go:12")
	return r
}

func groupsOf(d *pageData) (lines []string) {
	for _, g := range d.Groups {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(g.Count, " ", g.Name, " ", g.Outcome, " ", g.CulpritService, " ", g.Culprit, " ", g.Why, " ", g.FailureService, " ", g.Failure, " ", g.Lost)), " "))
	}
	return lines
}

// rowsOf gives each row's path, with its tie, and a star if it is on the critical path.
func rowsOf(d *pageData, r *pageRequest) string {
	var paths, parts []string
	for _, row := range r.Rows {
		path := d.Texts[row.Name]
		if row.Above != profile.None {
			path = paths[row.Above] + "/" + path
		}
		part := path + map[bool]string{true: "*"}[row.Critical]
		if how := string(row.Tie) + row.Kind; how != "" {
			part += "(" + how + ")"
		}
		paths, parts = append(paths, path), append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestRequestsAreGroupedByTheirLastCulpritWorstFirst(t *testing.T) {
	failing, throttled, unexplained := order(6, 5), order(7, 95), order(8, 25)
	failing[0].Error, failing[1].Error, failing[2].Error, failing[4].Error = "502", "500", "no room", "not handed up"
	throttled[0].Attributes = with(nil, "rangebridge.kept", "p99", "rangebridge.why", "throttled", "rangebridge.why_ms", 80.0)
	unexplained[0].Attributes = with(nil, "rangebridge.kept", "p99")
	d := pageOf(t, usualOrders(9), keptOrder(1, 205, "lock"), keptOrder(2, 905, "lock"), keptOrder(3, 305, "syscall"), failing, throttled, unexplained)
	testtool.Want(t, "groups", groupsOf(d), []string{
		"2 order slow store read lock 1.1s", "1 order failed store serve 0s", "1 order slow store read syscall 300ms",
		"1 order slow shop throttled 80ms", "1 order slow 20ms", "9 order ordinary 0s",
	})
	g := d.Groups[0]
	testtool.Want(t, "the line, and the first bars", fmt.Sprint(g.WhyAt, g.Plot[:2]), "store.Read read.go:12[2 0]")
	worst := g.Requests[0]
	testtool.Want(t, "the worst", worst.Key, fmt.Sprintf("%032x-%016x", 2, 1))
	testtool.Want(t, "its rows", rowsOf(d, worst), "order* order/call* order/prefetch order/call/serve* order/call/serve/read*")
	testtool.Want(t, "its chain", []int32{worst.Chain[0].Node, worst.Chain[1].Part, worst.Chain[1].Node}, []int32{1, 3, 4})
	testtool.Want(t, "usual times", fmt.Sprint(worst.Rows[0].Usual, worst.Rows[2].Usual, worst.Rows[4].Usual), "10ms 1.5ms 5ms")
}

// failedOrder hands an error up from its read.
func failedOrder(r []span, message string) []span {
	r[0].Error, r[1].Error, r[2].Error, r[3].Error = "502", "500", "500", message
	return r
}

func TestAGroupListsItsKindsOfErrorWhateverSlightDelaysTheyHad(t *testing.T) {
	all := failedOrder(keptOrder(20, 25, "lock"), "disk full")
	for trace, message := range []string{"dial 10.0.0.1:80: refused", "dial 10.0.0.22:81: refused", "dial db-3:80: refused", "disk full", "got 503", "got 404"} {
		all = append(all, failedOrder(order(trace+1, 5), message)...)
	}
	d := pageOf(t, all)
	testtool.Want(t, "groups", groupsOf(d), []string{"7 order failed store read 20ms"})
	testtool.Want(t, "errors", fmt.Sprint(d.Groups[0].Errors, d.Groups[0].WhyAt), "[{dial 10.0.0.1:80: refused 3} {disk full 2} {got 503 1}]")
}

func TestRequestsThatFailedOrHangAreNotGroupedWithThoseThatWereOnlySlow(t *testing.T) {
	hung, retried := keptOrder(3, 205, "lock"), order(4, 5)
	hung[0].Attributes["rangebridge.unfinished"] = true
	retried[2].Error, retried[2].Attributes = "busy", with(nil, "rangebridge.kept", "error")
	all := slices.Concat(keptOrder(1, 105, "lock"), failedOrder(keptOrder(2, 305, "lock"), "timeout"), hung, retried)
	d := pageOf(t, all)
	testtool.Want(t, "groups", groupsOf(d), []string{
		"1 order slow store read lock store read 300ms", "1 order failed store serve 0s", "1 order slow store read lock 200ms", "1 order slow store read lock 100ms",
	})
	testtool.Want(t, "contained, and unfinished", []bool{d.Groups[0].Contained, d.Groups[1].Contained, d.Groups[2].Unfinished}, []bool{false, true, true})
	d = pageWithin(t, limits{maxGroups: 1, maxRequests: 9, maxRows: 9, maxBytes: 1 << 20}, all)
	testtool.Want(t, "the headline, with room for one group", d.Troubles, pageTroubles{Slow: 3, Failed: 1, Contained: 1, Unfinished: 1})
}

func TestAPeerIsNamedAsTheRecorderNamesIt(t *testing.T) {
	stated, workedOut, usual := order(1, 5), order(2, 5), usualOrders(3)
	stated[0].Attributes = with(spanstest.Verdict("call", 2, 308, 8), "rangebridge.culprit_peer", "store:80")
	for _, r := range [][]span{stated, workedOut} {
		r[0].End, r[1].End, r[1].Attributes = r[0].End+300, r[1].End+300, with(nil, "server.address", "store", "server.port", 80)
	}
	g := pageOf(t, stated, workedOut, usual).Groups[0]
	testtool.Want(t, "the first group", fmt.Sprint(g.Count, " ", g.Peer), "2 store:80")
}

func TestTheRecordersFiguresGiveEachCallItsUsualTime(t *testing.T) {
	r := append(order(1, 305), span{Trace: 1, ID: 6, Parent: 1, Name: "call", Start: 1000, End: 1000.5})
	r[0].Attributes = with(spanstest.Verdict("call", 2, 308.5, 12), "rangebridge.culprit_calls", 2, "rangebridge.culprit_usual_calls", 3.0)
	rows := pageOf(t, r).Groups[0].Requests[0].Rows
	testtool.Want(t, "the top, both calls, and another name", fmt.Sprint(rows[0].Usual, rows[1].Usual, rows[2].Usual, rows[3].Usual), "0s 4ms 4ms 0s")
}

func TestACalleeThatExplainsLittleIsNotBlamed(t *testing.T) {
	r := keptOrder(1, 25, "lock")
	r[0].End, r[1].End, r[0].Attributes = 1900, 1899, spanstest.Verdict("call", 2, 898, 8)
	testtool.Want(t, "groups", groupsOf(pageOf(t, r)), []string{"1 order slow shop call 890ms"})
}

func TestAMissingVerdictIsWorkedOutFromTheOtherTraces(t *testing.T) {
	calleeOnly, callerOnly := keptOrder(2, 105, "lock"), keptOrder(3, 55, "")
	calleeOnly[0].Attributes, callerOnly[2].Attributes = nil, with(nil, "rangebridge.kept", "caller")
	// Work that nobody waited for is long too.
	none := append(order(1, 305), span{Trace: 1, ID: 6, Parent: 1, Name: "audit", Start: 1001, End: 9000})
	d := pageOf(t, usualOrders(5), none, calleeOnly, callerOnly)
	testtool.Want(t, "groups", groupsOf(d), []string{"2 order slow store read 350ms", "1 order slow store read lock 100ms", "5 order ordinary 0s"})
	testtool.Want(t, "worked out", d.Groups[0].Requests[0].Chain[0].WorkedOut, true)
}

func TestAStallIsFoundInARequestThatIsNotSlow(t *testing.T) {
	var all []span
	for trace := 1; trace <= 30; trace++ {
		took := map[bool]float64{true: 200, false: 1}[trace == 7]
		all = append(all, span{Trace: trace, ID: 1, Name: "long", End: 1000 + took}, span{Trace: trace, ID: 2, Parent: 1, Name: "auth", End: took})
	}
	testtool.Want(t, "groups", groupsOf(pageOf(t, all)), []string{"1 long slow shop auth 199ms", "29 long ordinary 0s"})
}

func TestWithNothingToCompareWithNoTimeIsSaidToBeLost(t *testing.T) {
	testtool.Want(t, "one trace", groupsOf(pageOf(t, order(1, 305))), []string{"1 order alone store read 0s"})
	kept := order(1, 305)
	kept[0].Attributes = with(nil, "rangebridge.kept", "250ms")
	d := pageOf(t, kept)
	testtool.Want(t, "the recorder named none", fmt.Sprint(groupsOf(d), d.Groups[0].AtMost), "[1 order slow 310ms] true")
}

func TestWhatIsInferredIsNeitherCulpritNorOnThePath(t *testing.T) {
	seen := span{Trace: 1, ID: 9, Parent: 4, Service: "store", Name: "lock", Start: 1003, End: 1300, Attributes: with(nil, "rangebridge.inferred", true)}
	d := pageOf(t, usualOrders(3), order(1, 305), []span{seen})
	r := d.Groups[0].Requests[0]
	testtool.Want(t, "the culprit, and its self time", fmt.Sprint(r.Chain[0].Culprit, r.Rows[4].Self), "read305ms")
	testtool.WantIn(t, rowsOf(d, r), "read* order/call/serve/read/lock(inferred)")
}

// snapshotOf gives the spans of one service new ids, and ends them all at that time.
func snapshotOf(r []span, number int, end float64) []span {
	r = slices.Clone(r)
	for i := range r {
		r[i].End, r[i].Attributes = end, with(nil, "rangebridge.unfinished", true, "rangebridge.snapshot_of", spanstest.SpanID(r[i].ID))
		if r[i].ID += 10 * number; i > 0 {
			r[i].Parent += 10 * number
		}
	}
	r[0].Attributes = with(spanstest.Verdict(r[1].Name, r[1].ID, end-r[1].Start, 5), "rangebridge.unfinished", true, "rangebridge.snapshot", number)
	return r
}

func TestAHangIsFollowedThroughEachServicesSnapshot(t *testing.T) {
	r := order(1, 0)
	d := pageOf(t, snapshotOf(r[:2], 1, 6000), snapshotOf(r[:2], 2, 16000), snapshotOf(r[2:4], 3, 12000))
	testtool.Want(t, "groups", groupsOf(d), []string{"1 order slow store read 14.994s"})
	got := d.Groups[0].Requests[0]
	testtool.Want(t, "rows", rowsOf(d, got), "order* order/call* order/call/serve* order/call/serve/read*")
	testtool.Want(t, "snapshots", []string{got.Snapshot, got.Earlier[0].Snapshot}, []string{"2", "1"})
	testtool.Want(t, "the call's self time, though its callee's snapshot is older", got.Rows[1].Self, time.Millisecond)
}

// The caller's figures add up its calls, and the callees' snapshots are much older than its own.
func TestAHangIsFollowedThroughCallsSideBySide(t *testing.T) {
	r := order(1, 0)
	second := []span{r[1], r[2], r[3]}
	second[0].ID, second[1].Parent, second[1].ID, second[2].Parent, second[2].ID = 6, 6, 7, 7, 8
	caller := snapshotOf([]span{r[0], r[1], second[0]}, 1, 46000)
	caller[0].Attributes = with(caller[0].Attributes, "rangebridge.culprit_self_ms", 2*44999.0, "rangebridge.culprit_calls", 2)
	d := pageOf(t, caller, snapshotOf(r[2:4], 2, 6000), snapshotOf(second[1:], 3, 6000))
	testtool.Want(t, "groups", groupsOf(d), []string{"1 order slow store read 45s"})
	rows := d.Groups[0].Requests[0].Rows
	testtool.Want(t, "the callees' calls", []string{rows[rows[3].Above].Span, rows[rows[4].Above].Span}, []string{spanstest.SpanID(12), spanstest.SpanID(16)})
}

func TestACalleeIsBlamedThoughOtherCallsWereAsSlow(t *testing.T) {
	r := keptOrder(1, 305, "lock")
	r[0].Attributes = with(spanstest.Verdict("call", 2, 3*308, 24), "rangebridge.culprit_calls", 3)
	testtool.Want(t, "groups", groupsOf(pageOf(t, r)), []string{"1 order slow store read lock 310ms"})
}

func TestAPartWhoseCallerIsUnknownIsShownAndNotBlamed(t *testing.T) {
	r := keptOrder(1, 305, "lock")
	r[0].Attributes, r[2].Parent = with(nil, "rangebridge.kept", "p99"), 77
	d := pageOf(t, r)
	testtool.Want(t, "groups", groupsOf(d), []string{"1 order slow 310ms"})
	testtool.Want(t, "rows", rowsOf(d, d.Groups[0].Requests[0]), "order* order/call* order/prefetch order/serve(trace) order/serve/read")
}

func TestACulpritInABatchIsShownUnderWhatWaitedForIt(t *testing.T) {
	d := pageOf(t, []span{
		{Trace: 1, ID: 1, Name: "predict", End: 300, Attributes: spanstest.Verdict("model", 4, 280, 4)},
		{Trace: 1, ID: 2, Parent: 1, Name: "wait", Start: 1, End: 299},
		{Trace: 2, ID: 3, Name: "batch", Start: 10, End: 298, Link: [2]int{1, 2}},
		{Trace: 2, ID: 4, Parent: 3, Name: "model", Start: 11, End: 291},
	})
	r := d.Groups[0].Requests[0]
	testtool.Want(t, "rows", rowsOf(d, r), "predict* predict/wait* predict/wait/batch*(link) predict/wait/batch/model*")
	testtool.Want(t, "the culprit's row", r.Chain[0].Node, 3)
	testtool.Want(t, "the wait's self time", r.Rows[1].Self, 10*time.Millisecond)
	testtool.Want(t, "groups", groupsOf(d), []string{"1 predict slow shop model 276ms"})
}

func TestAStepOfPyTorchHasItsOtherThreadsAndItsKernels(t *testing.T) {
	p := testtool.Must(timeline.ReadDetails(strings.NewReader(`[
		{"ph":"X","name":"ProfilerStep#1","tid":1,"ts":0,"dur":100}, {"ph":"X","name":"backward","tid":1,"ts":10,"dur":80},
		{"ph":"X","name":"ones","tid":1,"ts":11,"dur":2}, {"ph":"X","name":"autograd::mm","tid":2,"ts":20,"dur":60},
		{"ph":"X","name":"launch","cat":"cuda_runtime","tid":2,"ts":21,"dur":1,"args":{"correlation":5}},
		{"ph":"X","name":"gemm","cat":"kernel","tid":7,"ts":30,"dur":90,"args":{"correlation":5}},
		{"ph":"X","name":"load","tid":3,"ts":1,"dur":98}]`)))
	d := &testtool.Must(New(t.Context(), p, nil)).data
	testtool.Want(t, "rows", strings.ReplaceAll(rowsOf(d, d.Groups[0].Requests[0]), "ProfilerStep#1", ""),
		"* /load(thread) /backward* /backward/ones* /backward/autograd::mm*(backward) /backward/autograd::mm/launch* /backward/autograd::mm/gemm(gpu)")
}

func TestAFullPageKeepsTheWorstAndSaysSo(t *testing.T) {
	all := usualOrders(5)
	for trace := 1; trace <= 6; trace++ {
		all = append(all, keptOrder(trace, float64(100*trace+5), "lock")...)
	}
	d := pageWithin(t, limits{maxGroups: 9, maxRequests: 4, maxRows: 4, maxBytes: 1 << 20}, all)
	testtool.Want(t, "groups", groupsOf(d), []string{"6 order slow store read lock 2.1s", "5 order ordinary 0s"})
	var lost []time.Duration
	for _, r := range d.Groups[0].Requests {
		lost = append(lost, r.Lost)
	}
	testtool.Want(t, "the requests", fmt.Sprint(lost, len(d.Groups[1].Requests)), "[600ms 500ms 400ms] 1")
	testtool.Want(t, "rows", rowsOf(d, d.Groups[0].Requests[0]), "order* order/call* order/call/serve* order/call/serve/read*")
	testtool.WantIn(t, strings.Join(d.Notes, "\n"), "the worst 4 of the 11 requests", "only their longest ranges are shown: 4.")

	d = pageWithin(t, limits{maxGroups: 1, maxRequests: 99, maxRows: 99, maxBytes: 600}, all)
	testtool.WantIn(t, strings.Join(d.Notes, "\n"), "the worst 1 of the 11 requests", "found no room")
}

func TestTextCannotLeaveTheData(t *testing.T) {
	const hostile = "</script><!--<script>\u202e\x00"
	page := Page{*pageOf(t, []span{{Trace: 1, ID: 1, Name: hostile, Service: hostile, End: 1, Attributes: with(nil, hostile, hostile+"\n\tb")}})}
	var out strings.Builder
	testtool.Want(t, "error", page.Write(&out), nil)
	testtool.Want(t, "tags", regexp.MustCompile(`</?script|<!--|\x{202e}|\x00`).FindAllString(out.String(), -1), []string{"<script", "</script", "<script", "</script"})
	testtool.Want(t, "a value keeps its lines", slices.Contains(page.data.Texts, `</script><!--<script>\u202e\x00`+"\n\tb"), true)
}

func TestAnySpansGiveRowsThatTheScriptCanDraw(t *testing.T) {
	testtool.Check(t, 500, func(r *rand.Rand) {
		d := pageWithin(t, limits{9, 9, 1 + r.IntN(20), 1 << 20}, testtool.Several(r, 30, func() span {
			attributes := testtool.Pick(r, nil, nil, spanstest.Verdict("x", r.IntN(12), 50, 1))
			return span{
				Trace: 1 + r.IntN(3), ID: 1 + r.IntN(12), Parent: r.IntN(13), Service: testtool.Pick(r, "a", "b"), Name: testtool.Pick(r, "x", "y"),
				Start: float64(r.IntN(9)), End: float64(r.IntN(99)), Kind: r.IntN(4), Error: testtool.Pick(r, "", "", "no"), Link: [2]int{1 + r.IntN(3), r.IntN(30)},
				Attributes: with(attributes, testtool.Pick(r, "rangebridge.snapshot", "rangebridge.unfinished", "plain", "plain"), true),
			}
		}))
		for _, g := range d.Groups {
			for _, request := range g.Requests {
				for i, row := range request.Rows {
					if int(row.Above) >= i || i > 0 && row.Above < 0 || row.Self < 0 || row.Self > row.Length {
						t.Fatalf("row %d is %+v", i, row)
					}
				}
				if slices.ContainsFunc(request.Chain, func(b blame) bool { return int(b.Node) >= len(request.Rows) }) || request.Lost < 0 {
					t.Fatalf("the request is %+v", request)
				}
			}
		}
	})
}

func TestTheChainGoesOnIntoANativePart(t *testing.T) {
	r := keptOrder(1, 205, "native")
	native := slices.Clone(r[2:4])
	native[0].ID, native[0].Parent, native[0].Name, native[0].Kind = 6, 4, "forward", r[3].Kind
	native[0].Start, native[0].End = r[3].Start, r[3].End
	native[1].ID, native[1].Parent, native[1].Name = 7, 6, "load"
	native[0].Attributes = spanstest.Verdict("load", 7, 205, 5)
	delete(native[0].Attributes, keptKey)
	testtool.Want(t, "groups", groupsOf(pageOf(t, r, native)), []string{"1 order slow store load 200ms"})
}

func TestACrashIsAFailureWhereTheProcessWas(t *testing.T) {
	r := order(1, 5)[:4]
	for i := range r {
		r[i].Attributes = with(nil, "rangebridge.unfinished", true)
	}
	r[0].Attributes = with(r[0].Attributes, keptKey, "crash")
	testtool.Want(t, "groups", groupsOf(pageOf(t, r)), []string{"1 order failed store read 0s"})
}

// A worker's ranges have no kind, and go on after their caller has given up.
func TestATimeoutIsFollowedIntoAWorker(t *testing.T) {
	r := keptOrder(1, 905, "")
	r[0].End, r[1].End, r[0].Attributes, r[2].Kind = 1201, 1200, spanstest.Verdict("call", 2, 199, 8), 0
	testtool.Want(t, "groups", groupsOf(pageOf(t, r)), []string{"1 order slow store read 191ms"})
}

func TestACalleesCrashIsWhereTheRequestFailed(t *testing.T) {
	r := order(1, 5)
	r[0].Error, r[1].Error, r[0].Attributes = "502", "connection reset", with(nil, "rangebridge.kept", "error")
	r[2].Attributes = with(nil, "rangebridge.kept", "crash", "rangebridge.unfinished", true)
	r[3].Attributes = with(nil, "rangebridge.unfinished", true)
	worker := span{Trace: 1, ID: 6, Parent: 4, Service: "worker", Name: "hung", Start: 1003, End: 1007}
	worker.Attributes = with(nil, "rangebridge.kept", "caller", "rangebridge.unfinished", true)
	d := pageOf(t, r, []span{worker})
	testtool.Want(t, "groups", groupsOf(d), []string{"1 order failed store read 0s"})
	testtool.Want(t, "errors", []string{d.Groups[0].Errors[0].Message, d.Groups[0].Requests[0].Error}, []string{diedMessage, diedMessage})
}
