package coro

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestAssess(t *testing.T) {
	for functions, want := range map[string]Risk{
		"runtime.main main.main":                                None,
		"runtime.main example.com/plugin.Open":                  None,
		"runtime.coroswitch runtime.main":                       Pull,
		"runtime.main runtime.coroswitch":                       Pull,
		"plugin.lastmoduleinit runtime.main":                    Plugins,
		"plugin.lastmoduleinit runtime.main runtime.coroswitch": Pull,
		"runtime.main runtime.renamed iter.Pull2[go.shape.int]": Pull,
		"a.b c.d": Unknown,
		"":        Unknown,
	} {
		if got := Assess(strings.FieldsSeq(functions)); got != want {
			t.Errorf("%q gives %d, want %d", functions, got, want)
		}
	}
}

func TestRecognised(t *testing.T) {
	for goVersion, want := range map[string]bool{
		"go1.24.0": true, newestGo + ".9": true, newestGo + "rc1": true, "go1.24.2 X:boringcrypto": true, "go1.26.1-X:jsonv2": true,
		"go1.99.0": false, "go1.99rc1": false, "go2.0.0": false, "devel go1.26-0123abc": false, "": false,
	} {
		if Recognised(goVersion) != want {
			t.Errorf("%q: want %v", goVersion, want)
		}
	}
}

func TestTheWalkFindsTheSameFunctionsFromAnywhere(t *testing.T) {
	early := slices.Collect(functionsAround(reflect.ValueOf(runtime.Gosched).Pointer()))
	late := slices.Collect(functionsAround(reflect.ValueOf(TestAssess).Pointer()))
	if !slices.Equal(early, late) || !slices.Contains(early, "main.main") || !slices.Contains(early, "runtime.main") {
		t.Errorf("%d functions from the runtime, and %d from the test", len(early), len(late))
	}
}

func TestAnAddressOutsideGoCodeIsUnknown(t *testing.T) {
	if got := Assess(functionsAround(reflect.ValueOf(new(int)).Pointer())); got != Unknown {
		t.Errorf("got %d", got)
	}
}

func BenchmarkWalk(b *testing.B) {
	functions := 0
	for b.Loop() {
		for range functionsAround(reflect.ValueOf(runtime.Gosched).Pointer()) {
			functions++
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(functions), "ns/function")
}
