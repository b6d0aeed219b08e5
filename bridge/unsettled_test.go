package bridge_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestShutdownSaysThatAToolHadNoTimeToSettle(t *testing.T) {
	testtool.Run(t, func() {
		tp := bridge.NewTracerProvider()
		// Settling takes at least 300 ms. Shutdown replaces a context that is already done.
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		testtool.WantIn(t, fmt.Sprint(tp.Shutdown(ctx)), "did not settle")
	}, testtool.NVTX())
}
