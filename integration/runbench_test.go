//go:build integration

package integration

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// BenchmarkRun prints lines of its own: a push and a pop under "rangebridge run" beside the
// same under nsys, and what the command gets through.
func BenchmarkRun(b *testing.B) {
	program := producer(b, "-O2")
	for b.Loop() {
		fmt.Println()
		// A round fits in a ring, and the rest between rounds lets it be read.
		pairs := []string{program, "timed", "10000", "30", "20000"}
		underNsys := nsysArgs(b, b.TempDir(), pairs...)
		printPairs("floor", testtool.NewProcess(b).Run(b, underNsys[0], underNsys[1:]...).Output)
		printPairs("ours", runSending(b, nil, append([]string{"--output", os.DevNull, "--min-duration", "1s"}, pairs...)...).output)

		// A ring that holds the whole burst leaves the command as the only limit.
		const read, sent = 5_000_000, 200_000
		printRate(b, "read", read, nil, "--output", os.DevNull, "--min-duration", "1s", "--ring-size", "256MiB", program)
		printRate(b, "unsampled", read, []string{"OTEL_TRACES_SAMPLER=always_off"}, "--output", os.DevNull, "--ring-size", "256MiB", program)
		receiver := &otlptest.Receiver{CountOnly: true}
		receiver.Start(b)
		printRate(b, "sent", sent, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.Address}, "--ring-size", "16MiB", program)
		printIdle(b, program)
	}
}

func printPairs(side, output string) {
	for _, m := range regexp.MustCompile(`pair ([\d.]+)`).FindAllStringSubmatch(output, -1) {
		fmt.Printf("BenchmarkCost/case=run-vs-nsys/from=one/side=%s 10000 %s ns/op\n", side, m[1])
	}
}

// printRate times a whole run, from the start of the command to its end.
func printRate(b *testing.B, name string, ranges int, env []string, args ...string) {
	began := time.Now()
	r := runSending(b, env, append(args, "timed", strconv.Itoa(ranges), "1", "0")...)
	if r.lost > 0 {
		b.Error(r.output)
	}
	fmt.Printf("BenchmarkRunRate/case=%s %d %.0f ranges/s\n", name, ranges, float64(ranges)/time.Since(began).Seconds())
}

func printIdle(b *testing.B, program string) {
	const idle = 5 * time.Second
	c := converse(b, nil, "--output", os.DevNull, program, "wait", "1")
	c.line(b)
	pid := strconv.Itoa(c.Process.Pid)
	busy := func() (total time.Duration) {
		for _, thread := range testtool.Must(os.ReadDir("/proc/" + pid + "/task")) {
			running, _, _ := strings.Cut(string(testtool.Must(os.ReadFile("/proc/"+pid+"/task/"+thread.Name()+"/schedstat"))), " ")
			total += time.Duration(testtool.Must(strconv.Atoi(running)))
		}
		return total
	}
	time.Sleep(idle) // run looks at a command often while it starts
	before := busy()
	time.Sleep(idle)
	fmt.Printf("BenchmarkRunIdle 1 %.2f %%core %d KiB\n", 100*float64(busy()-before)/float64(idle), statusKiB(pid, "VmRSS"))
	c.finish(b)
}
