// Host takes its arguments in order: it opens each plugin and calls its Report,
// and for "ask" prints what its own package coro says.
package main

import (
	"log"
	"os"
	"plugin"
)

var ask func()

func main() {
	for _, arg := range os.Args[1:] {
		if arg == "ask" {
			ask()
			continue
		}
		p, err := plugin.Open(arg)
		if err != nil {
			log.Fatal(err)
		}
		if report, err := p.Lookup("Report"); err == nil {
			report.(func())()
		}
	}
}
