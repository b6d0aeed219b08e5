// Pluginhost makes a range, and only then opens the plugin that is its argument. It
// resumes the plugin's iterator inside further ranges.
package main

import (
	"fmt"
	"log"
	"os"
	"plugin"

	"github.com/rangebridge/rangebridge/nvtxspan"
)

func main() {
	nvtxspan.Range("before the plugin")()
	p, err := plugin.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	symbol, _ := p.Lookup("Numbers")
	numbers, ok := symbol.(func() (func() (int, bool), func()))
	if !ok {
		log.Fatal("the plugin has no Numbers")
	}
	next, stop := numbers()
	sum := 0
	for range 3 {
		end := nvtxspan.Range("consume")
		n, _ := next()
		sum += n
		end()
	}
	stop()
	fmt.Println("sum", sum)
	nvtxspan.Flush()
}
