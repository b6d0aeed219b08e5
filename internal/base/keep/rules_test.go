package keep

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRulesAsPeopleTypeThem(t *testing.T) {
	for want, typings := range map[string][]string{
		"":                {"", " None ", "off", "[]", "# p99, error"},
		"500ms":           {"0,5s", "0,5 s", ".5s", "0,500s", "500 milliseconds", "1s,500ms", "500ms 1s", "1s or 500ms"},
		"2.5s":            {"2500ms", "2 500 ms", "2'500ms", "2,5sec", "2s 500ms"},
		"250ms":           {">250ms", "> 250 ms", ">=250ms", "≥250MS"},
		"1s":              {"1sec", "1 second"},
		"1m30s":           {"1m30s", "1 min 30 s", "1 min and 30 s"},
		"p99":             {"p0.99", "p.99", "p0,99", "99%", "99 %", "p99%", "P 99", ">p99"},
		"p99.9":           {"p99,9", "p0.999", "99,9%", "p99,90"},
		"p99.999":         {"p99,999"},
		"p10":             {"p10"},
		"error":           {"errors", "\uFEFF“Error”\r\n"},
		"p99,error":       {"p99,error # slow ones", "p99 # slow, 5s\nerror", "[p99, error]", `["p99","error"]`, "{p99; errors}", "p99 and error", "P99 OR errors", "p99, and error"},
		"p99,5s":          {"p99,5s", "p99,5 s", "p99, 5s", "p99 5s"},
		"p99,1.5s":        {"p99,1.5s", "p99, 1,5s", "p99;1,5 s"},
		"p99,500ms":       {"p99,0,5s"},
		"p99.9,500ms":     {"p99,9, 500ms", "p99.9,0,5s", "p99,9;0,5s", "0,5s,p99,9"},
		"p99.9,error":     {"p99,9,error", "p99,9 error"},
		"p99,250ms,error": {"p99 error 250 ms", "p99 250 ms error", "p99,250 ms,error"},
		"all,manual":      {"all manual"},
	} {
		for _, text := range append(typings, want) {
			if rules, err := ParseRules(text); err != nil || rules.String() != want {
				t.Errorf("%q gives %q, %v; want %q", text, rules, err, want)
			}
		}
	}
}

func TestNoPieceOfARefusedItemApplies(t *testing.T) {
	for cause, items := range map[string][]string{
		"for 2,500 write 2500 or 2.5": {"2,500ms", "error 2,500 ms"},
		"write 1500 or 1.5":           {"1.500ms", "p99 or 1.500 ms"},
		"fractions with a point":      {"p99,2,500ms", "p99,1,5s", "p99,2 500ms"},
		"p99 for the slowest 1%":      {"1%", "0.99%", "p0.01"},
		"keeps every request":         {"all errors", "all > 1s"},
		"a duration such as 250ms": {
			"250", "0.99", "p100", "p999", "p0", "pnan", "p-1", "p1e1", "0s", "-1s", "<250ms", "1m30", "0, 5s", "1. 5s", "1,2,3s", "1-2s", "p99,95%",
			"and", "or", "p99 or", "error and slow", "slow", "error slow", "no errors", "error off", "99p", "\x1b[2J",
		},
	} {
		for _, item := range items {
			rules, err := ParseRules("1h," + item + ",manual")
			testtool.WantIn(t, fmt.Sprint(err), fmt.Sprintf("%q is not a rule", item), cause)
			testtool.Want(t, item+" leaves", rules.String(), "1h0m0s,manual")
		}
	}
}

func TestADurationWithNoUnitIsNotAFraction(t *testing.T) {
	rules, err := ParseRules("p99,250")
	testtool.Want(t, "rules", rules.String(), "p99")
	testtool.WantIn(t, fmt.Sprint(err), `"250" is not a rule`)
}

func TestALongListIsRead(t *testing.T) {
	testtool.Slow(t)
	rules, err := ParseRules(strings.Repeat("p99 2 s ", 2000) + strings.Repeat(",1", 2000))
	testtool.Want(t, "rules", rules.String(), "p99,2s")
	testtool.Want(t, "errors", strings.Count(fmt.Sprint(err), "is not a rule"), 1)
}
