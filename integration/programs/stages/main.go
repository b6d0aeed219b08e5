// Stages is a small service whose clients each parse, compute, and then take a lock
// for a short stage. It writes a profile of them, for comparing runs.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"log"
	"math/rand/v2"
	"sync"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/profiler"
)

var (
	requestGuard = bridge.NewGuard("request")
	parseGuard   = bridge.NewGuard("parse")
	fetchGuard   = bridge.NewGuard("fetch")
	computeGuard = bridge.NewGuard("compute")
	lockGuard    = bridge.NewGuard("wait for lock")
	commitGuard  = bridge.NewGuard("commit")

	clients  = flag.Int("clients", 4, "how many requests run at once")
	requests = flag.Int("requests", 200, "how many requests each client makes")
	parse    = flag.Int("parse", 1, "how many times slower to make parse, which is a small stage")
	commit   = flag.Duration("commit", 0, "how long to sleep in commit, which holds the lock")

	lock  sync.Mutex
	input [1 << 20]byte
)

func main() {
	flag.Parse()
	otel.SetTracerProvider(bridge.NewTracerProvider())
	window, err := profiler.Start(profiler.WithLevel(1), profiler.WithFiles(flag.Arg(0)))
	if err != nil {
		log.Fatal(err)
	}
	var running sync.WaitGroup
	for range *clients {
		running.Add(1)
		go func() {
			defer running.Done()
			for range *requests {
				serve()
			}
		}()
	}
	running.Wait()
	profile, err := window.Stop()
	if err := errors.Join(err, profile.Dump(flag.Arg(0), profiler.Pprof)); err != nil {
		log.Fatal(err)
	}
	bridge.Exit(0)
}

func serve() {
	ctx, span := requestGuard.Start(context.Background())
	defer span.End()
	stage := func(guard *bridge.Guard, work func()) {
		_, span := guard.Start(ctx)
		defer span.End()
		work()
	}
	stage(parseGuard, func() { hash(*parse * 16 << 10) })
	stage(fetchGuard, func() { time.Sleep(time.Millisecond + rand.N(time.Millisecond)) })
	stage(computeGuard, func() { hash(128<<10 + rand.IntN(256<<10)) })
	stage(lockGuard, lock.Lock)
	defer lock.Unlock()
	stage(commitGuard, func() {
		hash(8 << 10)
		time.Sleep(*commit)
	})
}

func hash(bytes int) { sha256.Sum256(input[:min(bytes, len(input))]) }
