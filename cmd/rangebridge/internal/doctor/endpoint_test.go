package doctor

import (
	"fmt"
	"os"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAFileNeedsNoCollector(t *testing.T) {
	dir := t.TempDir()
	for path, problem := range map[string]string{dir + "/%p/kept.jsonl": "", "-": "", dir: "it is a folder"} {
		setEnv(t, "SOT_OUTPUT="+path)
		s := testtool.Must(otelenv.Load(""))
		if needsCollector(s, testtool.Must(keep.ParseRules("auto")), program{}) {
			t.Fatal("the default collector is needed")
		}
		findings := export(t.Context(), s, nil, program{})
		wantProblem(t, findings, problem)
		testtool.WantIn(t, fmt.Sprint(findings), "spans go only to SOT_OUTPUT")
		wantProblem(t, []Finding{output(s.Output, program{noSetup: true})}, "only otlp.Setup writes")
	}
	testtool.Want(t, "what the checks left", len(testtool.Must(os.ReadDir(dir))), 0)
}
