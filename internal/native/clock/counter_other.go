//go:build !(gc && linux && (amd64 || arm64))

package clock

func readCounter() Tick { return 0 }

func kernelTrustsCounter() bool { return false }
