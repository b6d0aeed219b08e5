package setting_test

import (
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
