package profiler

import (
	"fmt"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSecondsAsPeopleTypeThem(t *testing.T) {
	for raw, want := range map[string]int64{
		"seconds=2": 2000, "seconds=0,5": 500, "Seconds=+2+": 2000, "seconds=2s": 2000, "seconds=500ms": 500,
		"seconds=1+min": 60_000, "seconds=%222%22": 2000, "seconds=2&seconds=2": 2000, "seconds=": 5000,
	} {
		q, err := (&handler{longest: time.Minute}).parse(raw)
		testtool.Want(t, fmt.Sprint(raw, ": ", err), q.length.Milliseconds(), want)
	}
}
