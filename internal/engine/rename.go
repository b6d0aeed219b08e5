package engine

// RenameObserver is an [Observer] that also wants a span's new name while its range is open.
// Any observer finds the last name in [Outcome].
type RenameObserver interface {
	Observer
	// Rename is given the event that the range began with, and its label from now on.
	Rename(s State, e *Event, to *Label)
}

// rename gives r a new name for the observers. No tool can rename a range.
func (r *Range) rename(name string) {
	to := findLabel(&r.listeners.engine.renames, r.Label.Domain, name)
	if to.Text == r.Label.Text {
		to = r.Label
	}
	r.renamed.Store(to)
	for i := range r.listeners.observers {
		if o, ok := r.listeners.observers[i].Observer.(RenameObserver); ok && o.Enabled(r.Site) {
			o.Rename(*r.state(i), &r.Event, to)
		}
	}
}
