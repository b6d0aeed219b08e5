//go:build amd64 || arm64

package child

// handlers returns two signal handlers. The first writes the siginfo to signalPipe. So does the
// second if a process sent the signal, and otherwise it goes on to goHandler.
func handlers() (always, ifSent uintptr)
