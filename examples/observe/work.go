package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
)

var (
	request = bridge.NewGuard("request")
	rank    = bridge.NewGuard("rank", bridge.WithLevel(2))
	sign    = bridge.NewGuard("sign", bridge.WithLevel(2))
)

// work handles made-up requests for ever, under a profile label of its own.
func work() {
	pprof.Do(context.Background(), pprof.Labels("tenant", "demo"), func(ctx context.Context) {
		for range time.Tick(5 * time.Millisecond) {
			_ = request.Do(ctx, handle) // the error is there to be counted
		}
	})
}

func handle(ctx context.Context) error {
	scores := rankScores(ctx)
	signReply(ctx)
	if scores[0]%10 == 0 {
		return errors.New("an unlucky score")
	}
	return nil
}

func rankScores(ctx context.Context) []uint64 {
	_, span := rank.Start(ctx)
	defer span.End()
	scores := make([]uint64, 20_000)
	for i := range scores {
		scores[i] = rand.Uint64()
	}
	slices.Sort(scores)
	return scores
}

func signReply(ctx context.Context) [sha256.Size]byte {
	defer sign.Region(ctx).End()
	return sha256.Sum256(make([]byte, 1<<20))
}
