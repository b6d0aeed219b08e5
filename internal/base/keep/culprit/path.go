package culprit

// OnPath reports whether the range at an index lies on the critical path.
func (a *Analysis) OnPath(i int) bool { return a.calls[i].onPath }
