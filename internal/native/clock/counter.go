//go:build gc && linux && (amd64 || arm64)

package clock

import (
	"os"
	"strings"
)

func readCounter() Tick

// kernelTrustsCounter reports whether the kernel keeps time by the counter. It has
// then checked that the counter is steady, and the same on every processor.
func kernelTrustsCounter() bool {
	text, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource") // unreadable means no
	source := strings.TrimSpace(string(text))
	return source == "tsc" || source == "arch_sys_counter"
}
