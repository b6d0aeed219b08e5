package otelenv

import (
	"fmt"
	"os"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestOutputAsPeopleTypeIt(t *testing.T) {
	t.Setenv("HOME", "/home/100%p")
	here := testtool.Must(os.Getwd()) + "/"
	for text, want := range map[string]string{
		"": "", `""`: "", "-": "-", "/dev/stdout": "-", "/a/kept.jsonl": "/a/kept.jsonl", "../kept.jsonl": here + "../kept.jsonl",
		" 'kept.jsonl'\r": here + "kept.jsonl", `"a b.jsonl" # for view`: here + "a b.jsonl", "run #2/a": here + "run #2/a",
		"~/kept": "/home/100%p/kept", "/%h.%p.%%p.%x": fmt.Sprintf("/%s.%d.%%p.%%x", testtool.Must(os.Hostname()), os.Getpid()),
	} {
		t.Setenv(OutputEnvVar, text)
		testtool.Want(t, text, testtool.Must(load(t, "")).Output, want)
	}
}

func TestOutputReplacesOnlyTheDefaultCollector(t *testing.T) {
	t.Setenv(OutputEnvVar, "kept.jsonl")
	for vars, want := range map[string]bool{
		"": true, "~PROTOCOL=grpc": true, "TRACES_EXPORTER=''": true, "~ENDPOINT=a:1": false, "~TRACES_ENDPOINT=a:1": false, "TRACES_EXPORTER=otlp": false,
	} {
		testtool.Want(t, vars, testtool.Must(load(t, vars)).OutputOnly, want)
	}
	setVariables(t, "")
	testtool.Want(t, "with an endpoint in code", testtool.Must(Load("a:1")).OutputOnly, false)
	testtool.Want(t, "the file of a disabled SDK", testtool.Must(load(t, "SDK_DISABLED=true")).Output, "")
}
