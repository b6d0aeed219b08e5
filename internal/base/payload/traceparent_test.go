package payload

import (
	"strings"
	"testing"
)

func TestParseTraceparent(t *testing.T) {
	const trace, span = "0a0000000000000000000000000000bb", "00000000000000c1"
	const both = trace + "-" + span
	for header, sampled := range map[string]bool{
		"00-" + both + "-01":                  true,
		"00-" + both + "-00":                  false,
		"00-" + both + "-02":                  false,
		"00-" + both + "-03":                  true,
		" 00-" + both + "-01\r\n":             true,
		"00-" + strings.ToUpper(both) + "-01": true,
		"01-" + both + "-01-more-fields":      true,
	} {
		want := IDs{Trace: [16]byte{0: 0x0a, 15: 0xbb}, Span: [8]byte{7: 0xc1}, Sampled: sampled, Borrowed: true}
		if got, ok := ParseTraceparent(TraceparentPrefix + header); !ok || got != want {
			t.Errorf("%q gives %+v, %v", header, got, ok)
		}
		if _, ok := ParseTraceparent(header); ok {
			t.Errorf("%q was taken with no prefix", header)
		}
	}
	for _, header := range []string{
		"", "None", "00-" + both, "ff-" + both + "-01", "00-" + both + "-01-more", "00-" + both + "-1", "00-" + both + "-0g",
		"00-bb-" + span + "-01", "00-" + strings.Repeat("0", 32) + "-" + span + "-01", "00-" + trace + "-0000000000000000-01",
	} {
		if got, ok := ParseTraceparent(TraceparentPrefix + header); ok || got != (IDs{}) {
			t.Errorf("%q gives %+v, %v", header, got, ok)
		}
	}
}
