//go:build integration && cgo

// Onednn is a server that calls oneDNN, with 16 clients of its own. Each call of a guard
// multiplies a matrix whose number of rows no other has. It prints a line for each request:
// its trace, the rows of its first guard, and whether it was made slow.
package main

// int matmul(int rows);
import "C"

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/ittspan"
)

const clients, each, slowRequest = 16, 5, 37

var (
	request = bridge.NewGuard("request", bridge.WithoutPin())
	layer   = bridge.NewGuard("layer")
	fine    = bridge.NewGuard("fine")
)

func main() {
	ctx := context.Background()
	tp, err := otlp.Setup(ctx)
	check(err)
	ittspan.Pause() // as the end of a profiler window does, which must not silence oneDNN
	server := httptest.NewServer(http.HandlerFunc(handle))
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			for i := range each {
				response, err := http.Get(server.URL + "/" + strconv.Itoa(client*each+i))
				check(err)
				line, err := io.ReadAll(response.Body)
				check(err)
				check(response.Body.Close())
				fmt.Print(string(line))
			}
		})
	}
	all.Wait()
	server.Close()
	check(tp.Shutdown(ctx))
}

func handle(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.Atoi(r.URL.Path[1:])
	check(err)
	check(request.Do(r.Context(), func(ctx context.Context) error {
		first := 2*number + 2
		check(layer.Do(ctx, func(ctx context.Context) error { return multiply(ctx, first) }))
		if number == slowRequest {
			time.Sleep(2100 * time.Millisecond)
		}
		check(layer.Do(ctx, func(ctx context.Context) error {
			defer fine.Region(ctx).End()
			return multiply(ctx, first+1)
		}))
		_, err := fmt.Fprintln(w, "request", trace.SpanContextFromContext(ctx).TraceID(), first, number == slowRequest)
		return err
	}))
}

func multiply(ctx context.Context, rows int) error {
	trace.SpanFromContext(ctx).SetAttributes(attribute.Int("rows", rows))
	time.Sleep(time.Millisecond) // an unpinned goroutine would change threads here
	if status := C.matmul(C.int(rows)); status != 0 {
		return fmt.Errorf("oneDNN gave status %d", status)
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
