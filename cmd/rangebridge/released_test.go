package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// released returns a file that the first release wrote. These files never change.
func released(name string) string {
	return string(testtool.Must(os.ReadFile("testdata/released/" + name)))
}

func TestAReleasedReportImportsAsItDid(t *testing.T) {
	t.Setenv("OTEL_SERVICE_NAME", "")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "")
	report := nsighttest.Write(t, released("server.sql"))
	// The resource has gained the host.
	const host = `{"key":"host.name","value":{"stringValue":"unknown"}},{"key":"ip","value":{"stringValue":"unknown"}},`
	for name, flag := range map[string]string{"import.jsonl": "--unsampled=false", "import-unsampled.jsonl": "--unsampled"} {
		got, _ := invoke(t, 0, "import", "-o", "-", flag, report)
		testtool.Want(t, name, strings.Replace(got, host, "", 1), released(name))
	}
}

func TestFindOnlyAddsToTheReleasedJSON(t *testing.T) {
	report := nsighttest.Write(t, released("server.sql"))
	for name, arg := range map[string]string{"list.json": "--jaeger=jaeger", "tree.json": "c877a617a787ae12ef6e8ccd2438c174"} {
		got, _ := invoke(t, 0, "find", "--json", report, arg)
		testtool.Want(t, name, decodeWithout(t, got, "self_ns", "marks"), decodeWithout(t, released(name)))
	}
}

// decodeWithout decodes JSON, and removes some fields from every object in it.
func decodeWithout(t *testing.T, text string, fields ...string) (document any) {
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&document); err != nil {
		t.Fatal(err)
	}
	var remove func(any)
	remove = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				remove(item)
			}
		case map[string]any:
			for _, field := range fields {
				delete(value, field)
			}
			for _, member := range value {
				remove(member)
			}
		}
	}
	remove(document)
	return document
}
