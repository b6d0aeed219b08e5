package setting_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestGetTakesOffWhatEnvFilesLeave(t *testing.T) {
	for text, want := range map[string]string{
		"": "", " \t": "", "2\r": "2", `"2"`: "2", " ' a b ' \r\n": "a b", `""`: "", `"`: `"`, `"a'`: `"a'`, `"'a'"`: "'a'", `a"b"`: `a"b"`,
	} {
		t.Setenv("SOME_SETTING", text)
		testtool.Want(t, text, setting.Get("SOME_SETTING"), want)
	}
}

// wantReadings takes the value, or else a part of the error, for each text.
func wantReadings[T any](t *testing.T, read func(string) (T, error), values, refusals map[string]string) {
	t.Helper()
	for text, want := range values {
		if got, err := read(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range refusals {
		if got, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestInt(t *testing.T) {
	wantReadings(t, setting.Int,
		map[string]string{"010": "10", "-1": "-1", "2,500": "2500", "1_000_000": "1000000", "1\u202f000": "1000", `"8" # a few`: "8"},
		map[string]string{"": "whole", "2,5": "whole", "2.500": "whole", "1 2": "whole", "0x10": "whole", "99999999999999999999": "range"})
}

func TestRatio(t *testing.T) {
	wantReadings(t, setting.Ratio,
		map[string]string{"0,5": "0.5", "0,125": "0.125", "1.000": "1", "12,5 %": "0.125", "1e-3": "0.001", "1,000.5": "1000.5", "1,000,000": "1e+06"},
		map[string]string{"1,000": "write 1000 or 1", "10,000%": "write 10000 or 10", "NaN": "a number", "1,2,3": "a number", "1e999": "range", "%": "a number"})
}

func TestDuration(t *testing.T) {
	wantReadings(t, setting.Duration,
		map[string]string{"0": "0s", "0,5s": "500ms", "1sec": "1s", "'10 S' # long": "10s", "1 hour 2 mins 3s": "1h2m3s", "50μs": "50µs", "-1s": "-1s", "1 500 ms": "1.5s"},
		map[string]string{"2,500ms": "write 2500 or 2.5", "": "unit", "10": "unit", "1m30": "unit", "1s 2s": "unit", "1m,30s": "unit", "1 month": "unit", "1m-1s": "unit", "9999999h": "unit"})
}

func TestAPointThatMayMarkThousands(t *testing.T) {
	wantReadings(t, setting.Duration,
		map[string]string{"1.500s": "1.5s", "1.500 min": "1m30s", "1.5ms": "1.5ms", "0.500ms": "500µs", "1.024ms": "1.024ms", "1,000.500ms": "1.0005s"},
		map[string]string{"1.500ms": "write 1500 or 1.5", "1.000 msec": "write 1000 or 1", "30.000ms": "write 30000 or 30", "2.250µs": "write 2250 or 2.25"})
}
