//go:build linux && !amd64 && !arm64

package child

func handlers() (always, ifSent uintptr) {
	panic("run refuses this processor before it starts a command")
}
