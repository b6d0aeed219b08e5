package contextkey

import (
	"context"
	"runtime/pprof"
	"testing"
)

func TestTheKeyFindsAnotherPackagesValue(t *testing.T) {
	key := AskedBy(func(ctx context.Context) { pprof.Label(ctx, "a") })
	if pprof.WithLabels(t.Context(), pprof.Labels("a", "1")).Value(key) == nil {
		t.Errorf("a labelled context has nothing under %#v", key)
	}
}
