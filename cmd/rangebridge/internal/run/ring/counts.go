package ring

// UntakenKinds names the kinds of call that the shim only counts, in the order of its rb_untaken.
var UntakenKinds = [...]string{
	"counters", "frames", "events", "locks", "relations", "memory", "names of categories and resources", "metadata for no open task", "others",
}

// Counts is what did not come through the rings. Ranges and marks count alike.
type Counts struct {
	// Clients is how many NVTX and ITT clients have loaded the shim.
	Clients int
	// RingFull ranges found no room, or were inside one that did not.
	RingFull int
	// NoRing ranges were on a thread for which no ring was free.
	NoRing int
	// NoMemory ranges were in a process that could map no more.
	NoMemory int
	// TooMany ranges began while too many were open.
	TooMany int
	// InHandler ranges began in a signal handler that had interrupted the shim.
	InHandler int
	// Paused ranges began while ITT was paused.
	Paused int
	// Metadata counts the pieces of metadata and the thread names that found no room.
	Metadata int
	// Damaged counts the reads of a ring that made no sense.
	Damaged int
	// Untaken counts the calls of each of [UntakenKinds].
	Untaken [len(UntakenKinds)]int
}

// Lost returns how many ranges and marks could not be written.
func (c *Counts) Lost() int { return c.RingFull + c.NoRing + c.NoMemory + c.TooMany + c.InHandler }

// Counts returns the counts so far.
func (r *Reader) Counts() Counts {
	const most = 1 << 46 // so that no sum overflows
	count := func(at int) int { return int(min(r.memory.long(at).Load(), most)) }
	c := Counts{
		Clients: count(clientsAt), NoRing: count(lostNoRingAt), NoMemory: count(lostNoMemoryAt), TooMany: count(lostTooManyAt),
		Paused: count(pausedAt), Metadata: count(lostMetadataAt), Damaged: r.damaged, InHandler: count(inHandlerAt),
	}
	for index := range r.cursors {
		c.RingFull += count(ringAt(index) + lostAt)
	}
	for shard := range shards {
		for kind := range c.Untaken {
			c.Untaken[kind] += count(untakenAt + shard*shardSize + 8*kind)
		}
	}
	return c
}
