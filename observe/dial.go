package observe

import (
	"context"
	"net"
	"net/http/httptrace"
	"runtime"
	"slices"

	"github.com/rangebridge/rangebridge/internal/base/contextkey"
	"github.com/rangebridge/rangebridge/observe/internal/proflabel"
)

// net/http opens a connection on a new goroutine, which inherits the request's labels and starts
// the goroutines that serve the connection for life. First it looks for trace hooks in the request's
// context, which is our one chance to run there. Hooks of our own would not be safe:
// httptrace.WithClientTrace would add them to a ClientTrace that the program shares between requests.

const dialFunction = "net/http.(*Transport).dialConn"

// The keys of the hooks. Where the program's own hide the first, the second may still reach us.
var (
	httpHooksKey = contextkey.AskedBy(func(ctx context.Context) { httptrace.ContextClientTrace(ctx) })
	// With no network named, Dial fails before it does anything.
	dialHooksKey = contextkey.AskedBy(func(ctx context.Context) { _, _ = new(net.Dialer).DialContext(ctx, "", "") })
)

// unlabelIfDialling takes a range's labels off a goroutine that is opening an HTTP connection.
func unlabelIfDialling() {
	if labels := splitLabels(proflabel.Current()); labels.ours.isRanges() && isDialling() {
		joinLabels(rangeLabels{}, labels.users).all.Apply()
	}
}

// isDialling reports whether the caller is inside dialFunction, which is near the bottom of its stack.
func isDialling() bool {
	var callers [128]uintptr
	stack := callers[:runtime.Callers(2, callers[:])]
	return slices.ContainsFunc(stack[max(0, len(stack)-4):], func(pc uintptr) bool {
		return runtime.FuncForPC(pc-1).Name() == dialFunction
	})
}
