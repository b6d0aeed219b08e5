package testtool

import (
	"os"
	"testing"
)

// wrong holds tests that must fail, by what the harness says of each.
var wrong = map[string]func(*testing.T){
	"failed before":  func(t *testing.T) { Run(t, func() { t.Error("wrong"); os.Exit(7) }, ExitCode(7)) },
	"to its end":     func(t *testing.T) { Run(t, func() { t.SkipNow() }) },
	"did not end":    func(t *testing.T) { Run(t, func() {}, ExitCode(0)) },
	"was it loaded?": func(t *testing.T) { readLog(t, t.TempDir()+"/none").WantBalanced(t) },
	"is missing":     func(t *testing.T) { WantIn(t, "text", "") },
	"want one for":   func(t *testing.T) { (&Result{Output: "rangebridge: x"}).WantWarnings(t, "") },
	"printed alike":  func(t *testing.T) { Want(t, "printed alike", []string{"a b"}, []string{"a", "b"}) },
}

func TestHarnessFailsWhatIsWrong(t *testing.T) {
	const which = "TESTTOOL_WRONG"
	if test := wrong[os.Getenv(which)]; test != nil {
		test(t)
		return
	}
	for says := range wrong {
		NewProcess(t, Env(which+"="+says), ExitCode(1)).Run(t, os.Args[0], "-test.run=^"+t.Name()+"$").WantOutput(t, says)
	}
}
