// Package contextkey finds the private key under which another package keeps a value in a context.
package contextkey

import "context"

// AskedBy returns the last key that ask looks for in an empty context, or nil.
func AskedBy(ask func(context.Context)) any {
	s := &spy{Context: context.Background()}
	ask(s)
	return s.key
}

type spy struct {
	context.Context
	key any
}

func (s *spy) Value(key any) any {
	s.key = key
	return nil
}
