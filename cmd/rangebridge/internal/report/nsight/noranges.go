package nsight

import (
	"context"
	"fmt"
	"strings"
)

// WhyNoRanges returns a line for the user on why a report has no ranges to show, and what it has instead.
func (r *Report) WhyNoRanges(ctx context.Context) (string, error) {
	traced, err := r.value(ctx, "META_DATA_CAPTURE", "value", "name GLOB '*COLLECT_NVTX_TRACE' ORDER BY value DESC")
	why := "the program made none during the capture; set SOT_EVENT_LEVEL=1 or more, and profile with nsys profile -t nvtx,cuda"
	if traced == "false" {
		why = "nsys did not trace NVTX; profile with nsys profile -t nvtx,cuda"
	}
	var counts [kinds]int
	for i := range r.Events {
		if e := &r.Events[i]; !e.Untimed {
			counts[e.Kind]++
		}
	}
	var has []string
	for kind, what := range [kinds]string{Call: "CUDA calls", Kernel: "kernels", Memcpy: "copies", Memset: "memsets", Graph: "graph replays"} {
		if what != "" && counts[kind] > 0 {
			has = append(has, fmt.Sprint(what, ": ", counts[kind]))
		}
	}
	if len(has) > 0 {
		why += ". It does have " + strings.Join(has, ", ")
	}
	return "The report has no ranges: " + why + ".", err
}
