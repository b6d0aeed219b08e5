package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
)

// defaults are for the variables that you have not set.
var defaults = []string{"SOT_KEEP=auto", "OTEL_TRACES_SAMPLER=always_off", "SOT_EVENT_LEVEL=1"}

// process is a service that prints its address, and stops when its input is closed.
type process struct {
	cmd     *exec.Cmd
	input   io.Closer
	address string
}

func startProcess(ctx context.Context, name string, command []string) (*process, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(defaults, os.Environ(), []string{"OTEL_SERVICE_NAME=" + name}), os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, input: input}
	if _, err := fmt.Fscanln(output, &p.address); err != nil {
		return nil, errors.Join(fmt.Errorf("the %s did not start: %w", name, err), p.stop())
	}
	go func() { _, _ = io.Copy(os.Stdout, output) }()
	return p, nil
}

func (p *process) stop() error { return errors.Join(p.input.Close(), p.cmd.Wait()) }
