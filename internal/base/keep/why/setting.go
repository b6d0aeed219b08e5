package why

import (
	"fmt"
	"os"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// EnvVar turns the watchdog off.
const EnvVar = "SOT_WHY"

// Enabled reads the variable. A value that it does not know is an error, and leaves the watchdog on.
func Enabled() (bool, error) {
	switch text := setting.Bare(os.Getenv(EnvVar)); strings.ToLower(text) {
	case "", "on", "1", "true", "yes":
		return true, nil
	case "off", "0", "false", "no", "none":
		return false, nil
	default:
		return true, fmt.Errorf("%s=%.40q is neither on nor off, so it is on", EnvVar, text)
	}
}
