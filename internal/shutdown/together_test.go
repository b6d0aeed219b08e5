package shutdown_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestStuckWorkGivesWayAndOutlivesItsCaller(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	ours, theirs, laterTurn := errors.New("ours"), errors.New("theirs"), make(chan struct{})
	err := shutdown.Together(ctx, func(ctx context.Context) error {
		defer close(laterTurn)
		ctx, cancel := context.WithCancel(ctx)
		testtool.Want(t, "Beside", shutdown.Beside(ctx, 1e-6, func(ctx context.Context) error {
			<-laterTurn
			testtool.Want(t, "the work's context", ctx.Err(), nil)
			return ours
		}), nil)
		cancel()
		return theirs
	})
	testtool.Want(t, "both errors", errors.Is(err, ours) && errors.Is(err, theirs), true)
}
