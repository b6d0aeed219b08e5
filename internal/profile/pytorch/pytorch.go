// Package pytorch reads the names that PyTorch's profiler and its emit_nvtx give to ranges.
package pytorch

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// SplitName takes out of a name the fields that tell one call of an operator from the next,
// and returns them as attributes. So "aten::mm, seq = 3, op_id = 7" gives "aten::mm". Sizes
// stay in the name. A name with no such field is returned as it is.
func SplitName(name string) (operator string, fields []attribute.KeyValue) {
	if !strings.Contains(name, " = ") {
		return name, nil
	}
	// The list of inputs comes last, and has commas of its own.
	if before, list, found := strings.Cut(name, ", input_op_ids = ["); found && before != "" {
		name, fields = before, append(fields, attribute.String("pytorch.input_op_ids", "["+list))
	}
	for _, counter := range counters {
		before, after, _ := strings.Cut(name, counter.prefix)
		digits, _, _ := strings.Cut(after, ",")
		if n, err := strconv.ParseUint(digits, 10, 63); err == nil && before != "" {
			name, fields = before+after[len(digits):], append(fields, counter.key.Int64(int64(n)))
		}
	}
	return name, fields
}

// StepName is what the ranges around the steps of a training loop share. A number follows it.
const StepName = "ProfilerStep"

// Step returns the number of the step that a range of that name lies around.
func Step(name string) (number int, ok bool) {
	digits, ok := strings.CutPrefix(name, StepName+"#")
	if !ok {
		return 0, false
	}
	number, err := strconv.Atoi(digits)
	return number, err == nil
}

var counters = []struct {
	prefix string
	key    attribute.Key
}{
	{", seq = ", "pytorch.seq"},
	{", stashed seq = ", "pytorch.stashed_seq"},
	{", op_id = ", "pytorch.op_id"},
}
