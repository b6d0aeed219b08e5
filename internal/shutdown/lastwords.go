package shutdown

import (
	"fmt"
	"os"
	"time"

	"go.opentelemetry.io/otel"
)

// Say reports a loss for a process that is about to end. If the error handler has not
// taken it within patience, it goes to standard error, which gets as long again.
func Say(patience time.Duration, err error) {
	handled := false
	returned := Within(patience, func() {
		defer func() { _ = recover() }() // a panic would change the exit status
		otel.Handle(err)
		handled = true
	})
	if !returned || !handled {
		Within(patience, func() { fmt.Fprintln(os.Stderr, err) })
	}
}
