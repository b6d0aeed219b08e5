package shutdown

// Stages holds the moments by which the stages of an exit are over, in percent of [Timeout].
type Stages struct {
	Flush, Window, Spans int
	// Count ends the wait for the providers, which count what they lose once Spans is past.
	Count                 int
	Warnings, GiveUp, End int
}

// ExitStages is the schedule of bridge.Exit. A test puts off the stages that must not run out.
var ExitStages = Stages{Flush: 75, Window: 80, Spans: 85, Count: 87, Warnings: 90, GiveUp: 95, End: 100}
