//go:build integration && cgo

// Cxxexit calls bridge.Exit while other goroutines are inside a C++ library. Its
// arguments are the library, and whether to load it "before" or "after" the tools.
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

static long (*sum)(void);

static int load(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	return library && (sum = dlsym(library, "statics_sum"));
}

static long call(void) { return sum(); }
*/
import "C"

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
)

func main() {
	ctx := context.Background()
	if os.Args[2] == "after" {
		bridge.Mark(ctx, "tools loaded")
	}
	if C.load(C.CString(os.Args[1])) == 0 {
		log.Fatal("cannot load ", os.Args[1])
	}
	bridge.Mark(ctx, "library loaded")
	var inside sync.WaitGroup
	for range 2 {
		inside.Add(1)
		go func() {
			C.call()
			inside.Done()
			for range time.Tick(time.Millisecond) {
				C.call()
			}
		}()
	}
	inside.Wait()
	work := bridge.NewGuard("work")
	for range 1000 {
		_, span := work.Start(ctx)
		span.End()
	}
	bridge.Mark(ctx, "last")
	bridge.Exit(7)
}
