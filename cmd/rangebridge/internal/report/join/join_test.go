package join_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/join"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spanstest"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

type file = []spanstest.Span

func joined(withReplaced bool, files ...file) *profile.Profile {
	var profiles []*profile.Profile
	for _, f := range files {
		profiles = append(profiles, testtool.Must(spans.ReadOTLP(strings.NewReader(spanstest.OTLP(f...)), withReplaced)))
	}
	return join.Profiles(profiles, withReplaced)
}

// outline gives each range's path and times, and then each mark's range.
func outline(p *profile.Profile) string {
	var paths, parts []string
	for _, r := range p.Ranges {
		path := r.Name
		if r.Parent != profile.None {
			path = paths[r.Parent] + "/" + path
		}
		paths, parts = append(paths, path), append(parts, fmt.Sprintf("%s:%d-%d", path, r.Start.Milliseconds(), r.End.Milliseconds()))
	}
	for _, m := range p.Marks {
		parts = append(parts, fmt.Sprintf("%s@%s:%d", m.Name, paths[m.Range], m.At.Milliseconds()))
	}
	return strings.Join(parts, " ")
}

func caller() file {
	return file{{Trace: 1, ID: 2, Parent: 1, Name: "call", Start: 1010, End: 1090, Kind: spanstest.Client}, {Trace: 1, ID: 1, Name: "top", Start: 1000, End: 1100}}
}

func callee(start float64) file {
	return file{
		{Trace: 1, ID: 3, Parent: 2, Service: "store", Name: "serve", Start: start, End: start + 40, Kind: spanstest.Server},
		{Trace: 1, ID: 4, Parent: 3, Service: "store", Name: "read", Start: start + 5, End: start + 35, Event: "miss"},
		{Trace: 1, ID: 5, Parent: 4, Service: "store", Name: "lock", Start: start + 6, End: start + 30, Attributes: spanstest.With(nil, "rangebridge.inferred", true)},
	}
}

const whole = "top:0-100 top/call:10-90 top/call/serve:30-70 top/call/serve/read:35-65 miss@top/call/serve/read:35 lock@top/call/serve/read:36"

func TestFilesAreJoinedByTheirIDs(t *testing.T) {
	p := joined(false, callee(1030), caller(), file{{Trace: 2, ID: 9, Parent: 2, Name: "other", Start: 1200, End: 1201}})
	testtool.Want(t, "outline", outline(p), strings.Replace(whole, " miss", " other:200-201 miss", 1))
	testtool.Want(t, "the window", fmt.Sprint(p.Began.Sub(spanstest.Epoch), p.Length, p.Notes), "1s 201ms []")
}

func TestWhatIsGivenTwiceCountsOnce(t *testing.T) {
	p := joined(false, caller(), callee(1030), callee(1030), caller())
	testtool.Want(t, "outline", outline(p), whole)
	testtool.Want(t, "notes", p.Notes, []string{"Spans that are there twice, and count once: 4."})
}

func TestBothEndsOfACallMayShareAnID(t *testing.T) {
	shared := callee(1030)
	shared[0].ID, shared[0].Parent, shared[1].Parent = 2, 1, 2
	testtool.Want(t, "the client first", outline(joined(false, caller(), shared)), whole)
	testtool.Want(t, "the server first", outline(joined(false, shared, caller())), whole)
}

func TestACalleeIsMovedOnlyIfItsClockMustBeWrong(t *testing.T) {
	for _, start := range []float64{30, 5030} {
		p := joined(false, caller(), callee(start))
		testtool.Want(t, "outline", outline(p), whole)
		testtool.WantIn(t, strings.Join(p.Notes, ""), "clocks differ: 1.")
	}
	timedOut := caller()
	timedOut[0].Error = "deadline exceeded"
	testtool.WantIn(t, outline(joined(false, timedOut, callee(5030))), "serve:4030-4070")
}

func snapshot(number int, end float64) file {
	open := spanstest.With(nil, "rangebridge.unfinished", true)
	return file{
		{Trace: 1, ID: 10 * number, Name: "hung", Start: 1000, End: end, Attributes: copyOf(1, spanstest.With(open, "rangebridge.snapshot", number))},
		{Trace: 1, ID: 10*number + 1, Parent: 10 * number, Name: "call", Start: 1010, End: 1090, Kind: spanstest.Client, Attributes: copyOf(2, nil)},
	}
}

func copyOf(id int, attributes map[string]any) map[string]any {
	return spanstest.With(attributes, "rangebridge.snapshot_of", spanstest.SpanID(id))
}

func TestARequestCountsOnceInItsLatestState(t *testing.T) {
	testtool.Want(t, "two snapshots", outline(joined(false, snapshot(2, 1099), snapshot(1, 1095))), "hung:0-99 hung/call:10-90")
	p := joined(false, snapshot(1, 1095), caller(), snapshot(2, 1099))
	testtool.Want(t, "with its end", outline(p), "top:0-100 top/call:10-90")
	testtool.WantIn(t, strings.Join(p.Notes, ""), "later state: 2.")

	p = joined(true, snapshot(1, 1095), caller())
	testtool.Want(t, "with the replaced", outline(p), "hung:0-95 top:0-100 hung/call:10-90 top/call:10-90")
	testtool.Want(t, "which is replaced", []bool{p.Ranges[0].Is(profile.Replaced), p.Ranges[1].Is(profile.Replaced)}, []bool{true, false})
}

// A sampled request's call was sent when it ended, and its snapshot has a copy under another id.
func TestASnapshotsCopyStandsForTheSpanThatWasSent(t *testing.T) {
	got := outline(joined(false, snapshot(1, 1100), caller()[:1], callee(1030)))
	testtool.Want(t, "outline", got, strings.ReplaceAll(whole, "top", "hung"))
}

func TestACalleeGoesUnderItsCallInTheLatestSnapshot(t *testing.T) {
	other := file{{Trace: 1, ID: 25, Parent: 20, Name: "other call", Start: 1011, End: 1099, Kind: spanstest.Client, Attributes: copyOf(7, nil)}}
	got := outline(joined(false, callee(1030)[:1], snapshot(2, 1099), other, snapshot(1, 1095)))
	testtool.Want(t, "outline", got, "hung:0-99 hung/call:10-90 hung/other call:11-99 hung/call/serve:30-70")
}

func TestWhatASampledRequestSentAfterItsSnapshotIsPartOfIt(t *testing.T) {
	early, ended := snapshot(1, 1050), caller()[:1]
	early[1].End, early[1].Attributes["rangebridge.unfinished"], ended[0].Error = 1050, true, "timeout"
	early[1].Event, ended[0].Event = "sent", "gave up"
	p := joined(false, early, ended, file{{Trace: 1, ID: 8, Parent: 1, Name: "retry", Start: 1091, End: 1095}})
	testtool.Want(t, "outline", outline(p), "hung:0-50 hung/call:10-90 hung/retry:91-95 gave up@hung/call:10")
	testtool.Want(t, "the call is open, and failed", []bool{p.Ranges[1].Clipped, p.Ranges[1].Is(profile.Failed)}, []bool{false, true})
}

func TestALinkLeadsToTheSnapshotOfItsSpan(t *testing.T) {
	p := joined(false, snapshot(1, 1095), file{{Trace: 2, ID: 1, Name: "batch", Start: 1020, End: 1030, Link: [2]int{1, 2}}})
	testtool.Want(t, "the linked span", p.Marks[0].Link.Span, p.Ranges[1].IDs.Span)
}

func TestWhatTheRecorderLeftOutIsCountedOnce(t *testing.T) {
	early, ended := snapshot(1, 1095), caller()
	early[0].Attributes = spanstest.With(early[0].Attributes, "rangebridge.kept", "p99", "rangebridge.skipped_requests", 40, "rangebridge.dropped_ranges", 5)
	ended[1].Attributes = spanstest.With(nil, "rangebridge.kept", "p99", "rangebridge.skipped_requests", 2, "rangebridge.dropped_ranges", 6, "rangebridge.dropped_for_memory", 1)
	for _, withReplaced := range []bool{false, true} {
		testtool.WantIn(t, strings.Join(joined(withReplaced, early, ended, ended).Notes, ""), "may be missing here: 42.", "from large requests: 7.")
	}
}

func TestAnySpansGiveAForestWithParentsFirst(t *testing.T) {
	testtool.Check(t, 500, func(r *rand.Rand) {
		draw := func() spanstest.Span {
			return spanstest.Span{
				Trace: 1 + r.IntN(2), ID: 1 + r.IntN(9), Parent: r.IntN(10), Service: testtool.Pick(r, "a", "b"), Name: testtool.Pick(r, "x", "y"),
				Start: float64(r.IntN(4)), End: float64(r.IntN(9)), Kind: r.IntN(4), Event: "event",
				Attributes: copyOf(r.IntN(20), spanstest.With(nil, testtool.Pick(r, "rangebridge.snapshot", "rangebridge.unfinished", "plain", "plain"), true)),
			}
		}
		p := joined(r.IntN(2) == 0, testtool.Several(r, 12, draw), testtool.Several(r, 12, draw))
		for i, rng := range p.Ranges {
			if rng.Parent < profile.None || int(rng.Parent) >= i || rng.Start < 0 || rng.End < rng.Start || rng.End > p.Length {
				t.Fatalf("range %d is %+v", i, rng)
			}
		}
		testtool.Want(t, "events, for ranges that have one each", len(p.Marks), len(p.Ranges))
	})
}
