package session

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/keep/rate"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
)

var profileFormats = []struct {
	suffix string
	write  func(io.Writer, *profile.Profile) error
}{
	{".summary.txt", func(w io.Writer, p *profile.Profile) error { return summary.Write(w, p, summary.Options{}) }},
	{".chrome_timeline.json", timeline.Write},
}

// report says what became of every range and mark.
type report struct {
	flags        *Options
	library      string
	destinations []*destination

	rings  ring.Counts
	counts relate.Counts
	// running is how many threads still had a ring at the end, if no process of theirs could be named.
	running int
}

func (r *report) writeProfile(c *Console, recording *relate.Recording, now time.Duration) {
	p := recording.Profile(now)
	r.flags.NameSpans(p)
	p.Note(int64(r.rings.Lost()), "Ranges and marks that were lost before they were read")
	var files []atomicfile.File
	for _, format := range profileFormats {
		files = append(files, atomicfile.File{Path: r.flags.Profile + format.suffix, Fill: func(w io.Writer) error { return format.write(w, p) }})
	}
	if err := atomicfile.WriteAll(files...); err != nil {
		c.Warn(err.Error())
		return
	}
	for _, file := range files {
		fmt.Fprintf(c.Stderr, "Wrote %d ranges to %q.\n", len(p.Ranges), file.Path)
	}
	if n := recording.PastCap(); n > 0 {
		c.Warn(fmt.Sprintf("the profile lacks %d ranges and marks past the first %d (see --min-duration)", n, relate.MaxRecorded))
	}
}

func (r *report) print(c *Console) {
	var delivery outbox.Result
	if len(r.destinations) == 0 {
		fmt.Fprintln(c.Stderr, "Sent 0 spans.")
	} else {
		delivery = r.destinations[0].result
		fmt.Fprintf(c.Stderr, "Sent %d spans to %s.\n", delivery.Delivered, r.destinations[0].where)
	}
	nowhere := "OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER turns export off"
	if r.flags.Profile != "" {
		nowhere = "only the profile was asked for"
	}
	emitted := delivery.Delivered
	for _, line := range []struct {
		count int
		what  string
	}{
		{r.counts.Fates[relate.Own], "left out: rangebridge's own ranges and marks; the program exports its spans itself"},
		{r.counts.Fates[relate.Traceparent], "left out: traceparent ranges, which only name a parent"},
		{r.counts.Fates[relate.BadTraceparent], "left out: calls of rangebridge_enter with no valid traceparent"},
		{r.rings.Paused, "left out: while the program had paused ITT"},
		{r.counts.Fates[relate.OtherDomain], "left out: in other domains (--domain, --exclude-domain)"},
		{r.counts.Fates[relate.TooShort], fmt.Sprintf("left out: shorter than %v (--min-duration)", r.flags.MinDuration)},
		{r.counts.Fates[relate.OnWorker], "left out: on a library's worker threads, with no parent (see --profile)"},
		{r.counts.Fates[relate.NotExported], "left out: " + nowhere},
		{r.counts.Fates[relate.Unsampled], "left out: in unsampled traces (see OTEL_TRACES_SAMPLER and SOT_KEEP)"},
		{r.counts.Fates[relate.OverCap], fmt.Sprintf("left out: past %d spans in one trace (see --max-spans)", r.flags.MaxSpans)},
		{r.rings.RingFull, "lost: a thread's ring was full (see --ring-size)"},
		{r.rings.NoRing, "lost: no ring was free for the thread (see --max-threads)"},
		{r.rings.NoMemory, "lost: their process could map no more memory (see ulimit -v)"},
		{r.rings.TooMany, "lost: too many ranges were open or unread at once"},
		{r.rings.InHandler, "lost: in a signal handler that interrupted another NVTX or ITT call"},
		{r.counts.Fates[relate.NoRoom], "lost: unsampled, with no room to wait for their request's end (see --min-duration)"},
		{delivery.Overflowed, "lost: they came faster than they could be sent (see --min-duration)"},
		{delivery.Undelivered, "lost: not delivered: " + names.Printable(fmt.Sprint(delivery.Err))},
	} {
		if line.count > 0 {
			fmt.Fprintf(c.Stderr, "%9d %s\n", line.count, line.what)
		}
		emitted += line.count
	}
	for _, d := range r.destinations[min(1, len(r.destinations)):] {
		fmt.Fprintf(c.Stderr, "Wrote %d spans to %s as well; %d did not reach it.\n", d.result.Delivered, d.where, d.result.Overflowed+d.result.Undelivered)
	}
	r.printUntaken(c)
	r.printRequests(c)
	r.printWarnings(c, emitted)
}

func (r *report) printUntaken(c *Console) {
	var kinds []string
	for kind, n := range r.rings.Untaken {
		if n > 0 {
			kinds = append(kinds, fmt.Sprintf("%s %d", ring.UntakenKinds[kind], n))
		}
	}
	if len(kinds) > 0 {
		fmt.Fprintf(c.Stderr, "Calls that are not taken: %s.\n", strings.Join(kinds, ", "))
	}
}

// printRequests says what became of requests, which the counts of ranges do not show.
func (r *report) printRequests(c *Console) {
	if n := r.counts.Crashed; n > 0 {
		fmt.Fprintf(c.Stderr, "Go spans that were open when their process died, and are sent as unfinished: %d.\n", n)
	}
	if n := r.counts.Snapshots; n > 0 {
		fmt.Fprintf(c.Stderr, "Snapshots of overdue requests: %d, with %d of the spans.\n", n, r.counts.Copies)
	}
	if n := r.counts.Unfinished; n > 0 {
		fmt.Fprintf(c.Stderr, "Requests that never ended, and that no rule kept: %d.\n", n)
	}
	if n := r.counts.Refused; n > 0 {
		fmt.Fprintf(c.Stderr, "Requests that met a rule, but were past the rate of %d a second: %d.\n", rate.PerSecond, n)
	}
}

func (r *report) printWarnings(c *Console, emitted int) {
	if r.rings.Metadata > 0 {
		c.Warn(fmt.Sprintf("%d pieces of metadata or thread names found their ring full (see --ring-size)", r.rings.Metadata))
	}
	if r.rings.Damaged > 0 {
		c.Warn("something in the program wrote over a ring, so ranges are missing that are not counted")
	}
	if r.running > 0 {
		c.Warn(fmt.Sprintf("%d threads of the command's descendants are still running, and their ranges from now on go nowhere", r.running))
	}
	switch {
	case emitted > r.counts.Fates[relate.Own]:
	case r.rings.Clients > 0:
		c.Warn("no native range came, although the shim was loaded. The likely reasons:")
		fmt.Fprintln(c.Stderr, "  - The libraries emit ranges only when asked, as under PyTorch's emit_nvtx() or emit_itt().\n"+
			"  - They were built without NVTX and ITT, or the code that has ranges did not run.")
	default:
		c.Warn("no range came, and no process loaded the shim. The likely reasons:")
		fmt.Fprintf(c.Stderr, "  - The libraries were built without NVTX and ITT, or emit ranges only when asked.\n"+
			"  - The work ran elsewhere, or with other variables: under sudo, ssh, docker, env -i or nsys.\n"+
			"  - The program cannot load %q: it is static, has another C library,\n"+
			"    runs as another user, or the folder is mounted noexec (see --shim).\n", r.library)
	}
}
