package view

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
)

// WriteTemporary writes the page to a new file that only this user can read, and returns its path.
func (p *Page) WriteTemporary() (string, error) {
	f, err := os.CreateTemp("", "rangebridge-*.html")
	if err != nil {
		return "", err
	}
	if err := errors.Join(p.Write(f), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

// Open shows a file in the user's browser, if there is a display. It does not wait for that.
func Open(path string) error {
	var command []string
	switch local := os.Getenv("SSH_CONNECTION") == ""; {
	case runtime.GOOS == "darwin" && local:
		command = []string{"open", path}
	case runtime.GOOS == "windows" && local:
		command = []string{"rundll32", "url.dll,FileProtocolHandler", path}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		command = []string{"xdg-open", path}
	default:
		return nil
	}
	opener := exec.Command(command[0], command[1:]...)
	if err := opener.Start(); err != nil {
		return err
	}
	return opener.Process.Release()
}
