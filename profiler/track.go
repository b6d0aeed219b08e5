package profiler

import (
	"context"
	"unique"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// WithTrack names the timeline row of the ranges begun under the returned context.
// It suits a worker goroutine, and may be called before any window opens. Ranges
// of one track that overlap without nesting get further rows of that name.
func WithTrack(ctx context.Context, name string) context.Context {
	track := unique.Make(names.Clean(name))
	return context.WithValue(orBackground(ctx), engine.TrackKey{}, &track)
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
