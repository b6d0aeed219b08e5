package engine

import (
	"os"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// UnderRun says that the tool is "rangebridge run". If the process dies, that sends the span of
// each open range that is [Event.Sendable].
var UnderRun = os.Getenv("RANGEBRIDGE_SHIM") != "" && os.Getenv("RANGEBRIDGE_SHIM") == os.Getenv("NVTX_INJECTION64_PATH")

// Disclaim keeps "rangebridge run" from sending the span of any range that is open now. Call it
// before a span is ended whose range may stay open, or the span could be sent twice.
func (e *Engine) Disclaim() {
	if UnderRun && e.Attached() {
		m := &Mark{Event: e.ownEvent(payload.MarkDisclaim)}
		e.unpinned.each(e.current().tools, func(_ int, n Native) { n.Mark(m) })
	}
}
