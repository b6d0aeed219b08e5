package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	clients = 16
	// warmUp is how many requests are served before the first stall, so that each service knows what is usual.
	warmUp = 400
)

// places are where a request can be made to stall, in the order in which it passes them.
var places = []string{"go", "c", "python"}

// load is healthy requests, with a few among them that stall.
type load struct {
	rate, stalls         int
	stallFor, stallEvery time.Duration
}

// send prints the trace of each request that stalled. It stops at the first error.
func (l *load) send(ctx context.Context, url string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * clients}}
	defer client.CloseIdleConnections()
	var served atomic.Int64
	ask := func(query string) string {
		traceID, err := get(ctx, client, url+query)
		if err != nil {
			fail(err)
		}
		served.Add(1)
		return traceID
	}

	began, stop := time.Now(), l.inBackground(func() { ask("") })
	for served.Load() < warmUp {
		time.Sleep(10 * time.Millisecond)
	}
	var stalled sync.WaitGroup
	for i := 0; i < l.stalls && ctx.Err() == nil; i++ {
		stalled.Add(1)
		go func() {
			defer stalled.Done()
			place := places[i%len(places)]
			fmt.Printf("stalled in %s: trace %s\n", place, ask(fmt.Sprintf("?%s=%d", place, l.stallFor.Milliseconds())))
		}()
		time.Sleep(l.stallEvery)
	}
	stalled.Wait()
	stop()
	fmt.Printf("served %d requests, %.0f a second\n", served.Load(), float64(served.Load())/time.Since(began).Seconds())
	return context.Cause(ctx)
}

// inBackground has the clients call ask at the load's rate, until stop is called.
func (l *load) inBackground(ask func()) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	var begun atomic.Int64
	began := time.Now()
	for range clients {
		running.Add(1)
		go func() {
			defer running.Done()
			for !stopped.Load() {
				if l.rate > 0 {
					time.Sleep(time.Until(began.Add(time.Duration(begun.Add(1)) * time.Second / time.Duration(l.rate))))
				}
				ask()
			}
		}()
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
