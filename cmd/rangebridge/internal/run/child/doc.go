// Package child runs the command of "rangebridge run" as if nothing stood between it and
// its caller: standard streams, the terminal, signals and the exit status pass through.
// It needs Linux.
package child
