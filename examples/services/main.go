// Services starts three processes on loopback, and makes a few of their requests stall, each in
// another place. Nothing is sampled, yet each of those arrives whole, and names where it stalled.
//
//	gateway (Go) --gRPC--> ranker (Go and C, under run) --HTTP--> embedder (Python, under run)
//
// "make demo-services" runs it with no collector, and writes out/services.html. By hand, with
// rangebridge on the PATH and Jaeger at localhost:4317:
//
//	CPATH=/usr/local/cuda/include go -C examples/services run -tags nvtx .
//
// Python needs NVIDIA's nvtx package. The tag gives the C library its ranges, and needs NVIDIA's
// header; without it, a stall in C is blamed on the guard around the call.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/rangebridge/rangebridge/bridge/otlp"
)

//go:embed embedder.py
var embedderScript string

func main() {
	var l load
	rangebridge := flag.String("rangebridge", "rangebridge", "the rangebridge command")
	python := flag.String("python", "python3", "a Python that has the nvtx package")
	flag.IntVar(&l.rate, "rate", 200, "healthy requests a second; 0 for as many as are served")
	flag.IntVar(&l.stalls, "stalls", 6, "how many requests stall")
	flag.DurationVar(&l.stallFor, "stall-for", 200*time.Millisecond, "how long each does")
	flag.DurationVar(&l.stallEvery, "stall-every", 500*time.Millisecond, "the time from one to the next")
	flag.Parse()

	var err error
	switch ctx := context.Background(); flag.Arg(0) {
	case "gateway":
		err = serve(ctx, flag.Arg(1), startGateway)
	case "ranker":
		err = serve(ctx, flag.Arg(1), startRanker)
	default:
		err = startAll(ctx, *rangebridge, *python, &l)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// startAll starts the three, each with the address of the next, and puts the load on them.
func startAll(ctx context.Context, rangebridge, python string, l *load) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	address := ""
	for _, service := range []struct {
		name    string
		command []string
	}{
		{"embedder", []string{rangebridge, "run", "--", python, "-c", embedderScript}},
		{"ranker", []string{rangebridge, "run", "--", self, "ranker"}},
		{"gateway", []string{self, "gateway"}},
	} {
		p, startErr := startProcess(ctx, service.name, append(service.command, address))
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		address = p.address
	}
	return l.send(ctx, "http://"+address+"/search")
}

// serve runs one Go service, which calls the one at next. It prints its address, and stops when its input is closed.
func serve(ctx context.Context, next string, start func(l net.Listener, next string) (stop func(), err error)) (err error) {
	tp, err := otlp.Setup(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tp.Shutdown(ctx)) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	stop, err := start(listener, next)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Println(listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
