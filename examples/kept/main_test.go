package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const wantTree = `GET /search
  parse
  search
    shard
      read index
      score
    shard
      read index
      score
    shard
      read index
      score
`

var (
	row     = regexp.MustCompile(`(?m)^ +-?[\d.]+ +([\d.]+)  (.*\n)`)
	verdict = regexp.MustCompile(`Kept by the rule: (?:p99|stall)\n +Culprit: +(.*), with ([\d.]+) ms of self time where ([\d.]+) ms is usual`)
)

func TestTheSlowRequestArrivesWithItsCulprit(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	t.Log(&out)
	// A loaded machine may make other requests slow, and those are rightly kept too.
	if kept := strings.Count(out.String(), "\nRequest "); kept > requests/3 {
		t.Errorf("%d requests were sent", kept)
	}
	_, request, _ := strings.Cut(out.String(), fmt.Sprintf("\nRequest %d,", slowRequest))
	request, _, _ = strings.Cut(request, "\nRequest ")

	var tree string
	var lengths []float64
	for _, m := range row.FindAllStringSubmatch(request, -1) {
		if !strings.Contains(m[2], "GC pause") && !strings.Contains(m[2], "(seen") {
			tree, lengths = tree+m[2], append(lengths, number(t, m[1]))
		}
	}
	why := verdict.FindStringSubmatch(request)
	if tree != wantTree || why == nil {
		t.Fatalf("want a rule, a culprit and this tree:\n%s", wantTree)
	}

	whole, stalled := lengths[0], lengths[7]
	if stalled < 0.99*float64(stall.Milliseconds()) {
		t.Errorf("the region that stalled for %v took %v ms", stall, stalled)
	}
	if whole > 1.5*stalled {
		t.Skip("the machine held the request up elsewhere too, so the culprit may be another")
	}
	if name, self, usual := why[1], number(t, why[2]), number(t, why[3]); name != "read index" || self < 0.99*stalled || usual <= 0 || usual >= self {
		t.Errorf("the culprit is %q, with %v ms against %v ms", name, self, usual)
	}
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}
