package otelenv

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// OutputEnvVar names a file for spans.
const OutputEnvVar = "SOT_OUTPUT"

// pathComment needs a space after the #, so that "run #2/kept.jsonl" is a path.
var pathComment = regexp.MustCompile(`\s+#\s.*`)

// output returns the file's path, which a later change of folder does not move. It is "" if
// there is none, and "-" for standard output.
func output() string {
	path := setting.Path(setting.Unquote(pathComment.ReplaceAllString(setting.Get(OutputEnvVar), "")))
	if path == "/dev/stdout" {
		return "-"
	}
	if path == "" || path == "-" || filepath.IsAbs(path) || os.IsPathSeparator(path[0]) {
		return path
	}
	dir, err := os.Getwd()
	if err != nil {
		return path
	}
	return dir + string(os.PathSeparator) + path // Join would misread ".." after a link
}
