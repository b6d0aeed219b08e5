package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var requestA = ids{Trace: 0xa, Span: 0xa1}

// epochMicros is no constant, as it would not compile where an int has 32 bits.
var epochMicros = int(time.Unix(0, nsighttest.Epoch).UnixMicro())

// inFlight is a capture of 2,000 µs that stopped during a request, as nsys stamps it
// when the system's clock read origin at the start.
func inFlight(origin int) []string {
	return []string{
		nsighttest.Capture(2000, origin),
		goThread.Push("done", 700, 800),
		helper.Push("late", 1500, 1600, ids{Trace: 0xb, Span: 0xb1}),
		goThread.Push("guard", origin+200, origin+1600, ids{Trace: 0xa, Span: 0xa2, Parent: 0xa1}),
		goThread.Push("native", origin+300, origin+1600),
		goThread.StartEnd("request", 100, origin+2000, requestA),
		goThread.Kernel("gemm", 900, 950, 960),
	}
}

// withRunDuration adds the rounded length that nsys stores apart, and its records of the capture.
func withRunDuration(statements []string, millis string, records ...string) []string {
	statements = append(statements, `CREATE TABLE DIAGNOSTIC_EVENT (text TEXT); CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT);
		INSERT INTO META_DATA_CAPTURE VALUES ('RUN_DURATION_MS', '`+millis+`')`)
	for _, record := range records {
		statements = append(statements, "INSERT INTO DIAGNOSTIC_EVENT VALUES ('Profiling has "+record+".')")
	}
	return statements
}

// withLostStop is inFlight as nsys writes it when it has lost its record of the stop.
func withLostStop(origin int) []string {
	return append(withRunDuration(inFlight(origin), "2", "started"), "UPDATE ANALYSIS_DETAILS SET duration = 90000, stopTime = startTime + 90000")
}

func TestRangesOpenAtTheEndAreCutThere(t *testing.T) {
	for name, statements := range map[string][]string{
		"long after boot":         inFlight(2_107_000_000),
		"soon after boot":         inFlight(1000),
		"within the capture too":  inFlight(50),
		"on a clock of the day":   inFlight(epochMicros),
		"ended with the capture":  append(inFlight(0), "UPDATE NVTX_EVENTS SET end = 2000000 WHERE text IN ('guard', 'native')"),
		"given no end in the row": append(inFlight(0), "UPDATE NVTX_EVENTS SET end = NULL WHERE text IN ('guard', 'native', 'request')"),

		"with the stop lost":               withLostStop(2_107_000_000),
		"with it lost soon after boot":     withLostStop(1000),
		"with it lost and the end right":   withRunDuration(inFlight(5_000_000), "3", "started"),
		"with a stop before the run's end": withRunDuration(inFlight(5_000_000), "900", "started", "stopped"),
		"with a run too long to be true":   withRunDuration(inFlight(5_000_000), "99999999999999999", "started"),
	} {
		t.Run(name, func(t *testing.T) {
			report := nsighttest.Write(t, statements...)
			testtool.Want(t, "list", outline(found(t, report)), "request 100-2000+, late 1500-1600")
			testtool.Want(t, "tree", outline(found(t, report, "a")), "request 100-2000+ (guard 200-2000+ (native 300-2000+ (done 700-800)))")
			text, _ := invoke(t, 0, "find", report)
			testtool.WantIn(t, text, "request  (unclosed")

			spans, _ := importedSpans(t, report)
			testtool.Want(t, "spans", parentage(spans), "native>done a/a2>native native>launch launch>gemm")
			s := spans[1]
			testtool.Want(t, "native", fmt.Sprint(s.Start-nsighttest.Epoch, s.End-nsighttest.Epoch, " ", s.Attribute("nsight.unclosed")), "300000 2000000 true")
		})
	}
}

func TestAnOpenRangeKeepsTheIDThatItWasImportedWith(t *testing.T) {
	spans, _ := importedSpans(t, nsighttest.Write(t, inFlight(2_107_000_000)...))
	testtool.Want(t, spans[1].Name, spans[1].SpanID, "856906b673f8d825")
}

func TestNoTimeOutsideTheCaptureIsShownOrSent(t *testing.T) {
	report := nsighttest.Write(t, nsighttest.Capture(1000, 5_000_000),
		goThread.Push("guard", 100, 200, requestA), helper.Push("early", -50, 20), helper.Push("after", 3000, 3100),
		goThread.Kernel("untimed", 110, 0, 0), goThread.Kernel("backwards", 120, 500, 0), goThread.Kernel("before", 130, -900, -800),
		goThread.Kernel("running", 140, 990, 1200), goThread.Mark("too late", 4000, requestA))
	spans, stderr := importedSpans(t, report)
	var got []string
	for _, s := range spans {
		if s.Name != "launch" {
			got = append(got, fmt.Sprintf("%s %d-%d %s/%s", s.Name, (s.Start-nsighttest.Epoch)/1000, (s.End-nsighttest.Epoch)/1000,
				s.Attribute("nsight.began_earlier"), s.Attribute("nsight.unclosed")))
		}
	}
	testtool.Want(t, "spans", got, []string{"early 0-20 true/", "running 990-1000 /true"})
	testtool.WantIn(t, stderr, "4 left out: with no time inside the capture")
	if guard := found(t, report, "a")[0]; guard.GPU != 10_000 || len(guard.Marks) > 0 {
		t.Errorf("got %+v", guard)
	}
	if early := found(t, report, "--name", "early")[0]; !early.BeganEarlier {
		t.Errorf("got %+v", early)
	}
}

func TestAKernelWithNoTimesIsLeftOutOfAnyReport(t *testing.T) {
	spans, _ := importedSpans(t, nsighttest.Write(t, goThread.Push("guard", 100, 200, requestA), goThread.Kernel("untimed", 110, 0, 0)))
	testtool.Want(t, "spans", parentage(spans), "a/a1>launch")
}

// shifted does to a report what --ts-shift and --ts-normalize do.
func shifted(statements []string, asked, total int64) []string {
	return append(slices.Clip(statements), fmt.Sprintf(`
		INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PARAM_TIME_SHIFT', %d), ('EXPORT_CONFIG_TIME_SHIFT', %d);
		UPDATE ANALYSIS_DETAILS SET startTime = startTime + %[2]d, stopTime = stopTime + %[2]d;
		UPDATE NVTX_EVENTS SET start = start + %[2]d, end = end + %[2]d;
		UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = start + %[2]d, end = end + %[2]d;
		UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start + %[2]d, end = end + %[2]d`, asked, total))
}

const noStartTime = "DROP TABLE TARGET_INFO_SESSION_START_TIME"

func TestAShiftedExportGivesWhatAPlainOneDoes(t *testing.T) {
	plain := append(inFlight(5_000_000), goThread.Mark("event", 250, requestA), goThread.Kernel("untimed", 910, 0, 0))
	for name, statements := range map[string][]string{
		"normalised":                    shifted(plain, 0, nsighttest.Epoch),
		"shifted back":                  shifted(plain, -9_000_000, -9_000_000),
		"both, and with no time of day": append(shifted(plain, 777, nsighttest.Epoch+777), noStartTime),
	} {
		for _, args := range [][]string{{"import", "-o", "-", "REPORT"}, {"find", "--json", "REPORT", "a"}} {
			at := slices.Index(args, "REPORT")
			args[at] = nsighttest.Write(t, plain...)
			want, _ := invoke(t, 0, args...)
			args[at] = nsighttest.Write(t, statements...)
			got, _ := invoke(t, 0, args...)
			testtool.Want(t, name, got, want)
		}
	}
}

func TestAReportWithNoTimeOfDay(t *testing.T) {
	report := nsighttest.Write(t, append(inFlight(5_000_000), noStartTime)...)
	native := found(t, report, "a")[0].Children[0].Children[0]
	_, stderr := invoke(t, 1, "import", "-o", "-", report)
	testtool.WantIn(t, stderr, "time of day", "--start-time")

	for _, start := range []string{"2023-11-14T22:13:20Z", "2023-11-14 23:13:20.000+01:00", "'2023-11-14t22:13:20z'"} {
		spans, _ := importedSpans(t, report, "--start-time", start)
		if s := spans[1]; s.Start != nsighttest.Epoch+300_000 || s.SpanID != native.SpanID {
			t.Errorf("%s gives %+v, and find %+v", start, s, native)
		}
	}
	for _, start := range []string{"2023-11-14 22:13:20", "01/02/2024", "0001-01-01T00:00:00Z", "9999-01-01T00:00:00Z"} {
		_, stderr := invoke(t, 2, "import", "-o", "-", report, "--start-time", start)
		testtool.WantIn(t, stderr, "a zone")
	}

	another := nsighttest.Write(t, append(inFlight(6_000_000), noStartTime)...)
	if done := found(t, another, "--name", "done")[0]; done.SpanID == native.Children[0].SpanID {
		t.Error("two captures share an id")
	}
	spans, _ := importedSpans(t, nsighttest.Write(t, append(inFlight(epochMicros), noStartTime)...))
	testtool.Want(t, "a start by the system's clock", spans[1].Start, nsighttest.Epoch+300_000)
}
