//go:build !unix

package holdup

import "time"

// CPU returns 0, as the processor time of the process is not known here.
func CPU() time.Duration { return 0 }
