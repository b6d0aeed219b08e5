package pytorch_test

import (
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSplitName(t *testing.T) {
	for name, want := range map[string]string{
		"aten::mm, op_id = 7":           "aten::mm|pytorch.op_id=7",
		"aten::mm, seq = 0, op_id = 7":  "aten::mm|pytorch.seq=0|pytorch.op_id=7",
		"MmBackward0, stashed seq = 12": "MmBackward0|pytorch.stashed_seq=12",
		"aten::mm, op_id = 7, sizes = [[2, 3], [3, 4]], input_op_ids = [(5,0), (0,-1)]": "aten::mm, sizes = [[2, 3], [3, 4]]" +
			"|pytorch.input_op_ids=[(5,0), (0,-1)]|pytorch.op_id=7",
	} {
		got, fields := pytorch.SplitName(name)
		for _, kv := range fields {
			got += fmt.Sprint("|", kv.Key, "=", kv.Value.AsInterface())
		}
		testtool.Want(t, name, got, want)
	}
}

func TestOtherNamesStayWhole(t *testing.T) {
	for _, name := range []string{
		"", "step 3", "seq = 3", ", seq = 3", "a, seq = ", "a, seq = x", "a, seq = 3rd", "a, seq = -1", "a, seq_len = 3", "a, op_id = 99999999999999999999",
	} {
		if got, fields := pytorch.SplitName(name); got != name || fields != nil {
			t.Errorf("%q gives %q and %v", name, got, fields)
		}
	}
}
