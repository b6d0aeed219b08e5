package setting

import (
	"os"
	"strconv"
	"strings"
)

// Path expands a leading ~/, and %p to the process id, %h to the host's name and %% to a
// percent sign. more holds further pairs of a placeholder and its value.
func Path(path string, more ...string) string {
	var home string
	// A shell leaves this alone inside quotes, as does an env file.
	if dir, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		home, path = dir, path[1:]
	}
	host, _ := os.Hostname() // empty if unknown
	return home + strings.NewReplacer(append([]string{"%%", "%", "%p", strconv.Itoa(os.Getpid()), "%h", host}, more...)...).Replace(path)
}
