//go:build !linux

package main

import "context"

func (*runFlags) run(context.Context, *console, []string) error { return canRun() }
