package proflabel

import (
	"bytes"
	"context"
	"maps"
	"runtime/pprof"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestCurrentIsWhatPprofSet(t *testing.T) {
	if !Works() {
		t.Fatal("this version of Go keeps labels in another way")
	}
	pprof.Do(t.Context(), pprof.Labels("b", "2", "a", "1"), func(context.Context) {
		testtool.Want(t, "inside", maps.Collect(Current().All), map[string]string{"a": "1", "b": "2"})
	})
	testtool.Want(t, "after", maps.Collect(Current().All), map[string]string{})
}

func TestPprofReadsWhatWasApplied(t *testing.T) {
	defer Current().Apply()
	set := New("stage", "decode")
	set.Apply()
	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		t.Fatal(err)
	}
	testtool.WantIn(t, profile.String(), `"stage":"decode"`)

	value, _ := pprof.Label(context.WithValue(t.Context(), contextKey, set.ContextValue()), "stage")
	testtool.Want(t, "the label in a context", value, "decode")
}
