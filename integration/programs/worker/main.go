//go:build integration

// Worker hands each request to a Python process, whose NVTX ranges join the request's
// trace. Both are under one "rangebridge run", and the worker passes no trace state.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
)

var (
	request = bridge.NewGuard("request")
	call    = bridge.NewGuard("call worker", bridge.WithoutPin())
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: worker PYTHON worker.py")
	}
	ctx := context.Background()
	tp, err := otlp.Setup(ctx, otlp.WithServiceName("front"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(serve(ctx, os.Args[1:]), tp.Shutdown(ctx)); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, command []string) error {
	w, err := startWorker(ctx, command)
	if err != nil {
		return err
	}
	for _, text := range []string{"to be or not to see", "the cat sat on the mat"} {
		err := request.Do(ctx, func(ctx context.Context) error {
			word, err := w.commonestWord(ctx, text)
			fmt.Printf("trace %s: %q\n", trace.SpanContextFromContext(ctx).TraceID(), word)
			return err
		})
		if err != nil {
			return errors.Join(err, w.stop())
		}
	}
	return w.stop()
}

// worker takes one request at a time.
type worker struct {
	process  *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

func startWorker(ctx context.Context, command []string) (*worker, error) {
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Stderr = os.Stderr
	requests, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &worker{process, requests, json.NewDecoder(answers)}, process.Start()
}

// commonestWord sends the traceparent of its own span along with the text.
func (w *worker) commonestWord(ctx context.Context, text string) (word string, err error) {
	err = call.Do(ctx, func(ctx context.Context) error {
		message := propagation.MapCarrier{"text": text}
		propagation.TraceContext{}.Inject(ctx, message)
		if err := json.NewEncoder(w.requests).Encode(message); err != nil {
			return err
		}
		return w.answers.Decode(&word)
	})
	return word, err
}

func (w *worker) stop() error { return errors.Join(w.requests.Close(), w.process.Wait()) }
