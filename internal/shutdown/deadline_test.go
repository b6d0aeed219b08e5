package shutdown

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestEachStageOfAnExitHasTimeOfItsOwn(t *testing.T) {
	by := ExitStages
	moments := []int{0, by.Flush, by.Window, by.Spans, by.Count, by.Warnings, by.GiveUp, by.End}
	testtool.Want(t, "the moments, in order", slices.Compact(slices.Sorted(slices.Values(moments))), moments)
	testtool.Want(t, "the end", by.End, 100)
}

func TestTimeoutAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		"0,5s": "500ms <nil>", "20 sec # under the pod's 30": "20s <nil>",
		"2,500ms": "write 2500 or 2.5; using 5s", "10": "such as 10s; using 5s",
	} {
		t.Setenv(TimeoutEnvVar, text)
		d, err := ReadTimeout()
		testtool.WantIn(t, fmt.Sprintf("%v %v", d, err), want)
	}
}
