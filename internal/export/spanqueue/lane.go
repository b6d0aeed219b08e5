package spanqueue

import (
	"time"

	"github.com/rangebridge/rangebridge/internal/export/spanpack"
)

// maxBatchBytes keeps a request under the 4 MiB that gRPC receivers take by default.
const maxBatchBytes = 3 << 20

// lane is a line of batches, with caps of its own. Its queue's lock guards it.
type lane struct {
	maxSpans, maxBytes, batchSize int
	delay                         time.Duration
	// overflow and overflowCause describe the loss of a span that finds no room.
	overflow      lossKind
	overflowCause string
	// wake tells the lane's goroutine that a batch was added or fell due.
	wake chan struct{}

	batches      []*batch // oldest first; a batch stays until its export ends
	spans, bytes int      // in batches; bytes is the sum of their heldBytes
}

func (l *lane) hasRoom(bytes int) bool {
	held := l.bytes
	if len(l.batches) > 0 && l.batches[0].taken {
		held -= l.batches[0].heldBytes() // unpacking has freed them
	}
	return l.spans < l.maxSpans && held+bytes <= l.maxBytes
}

// push adds a packed span to the newest batch, or to a new one.
func (l *lane) push(data []byte, origin spanpack.Origin, unpackedBytes int) {
	b := l.newest()
	if b == nil || b.taken || len(b.spans) == l.batchSize || b.unpackedBytes+unpackedBytes > maxBatchBytes {
		l.hurry()
		b = &batch{due: time.Now().Add(l.delay), done: make(chan struct{})}
		l.batches = append(l.batches, b)
		l.bytes += b.heldBytes()
	}
	before := b.heldBytes()
	b.add(data, origin, unpackedBytes)
	l.spans++
	l.bytes += b.heldBytes() - before
	if len(b.spans) == l.batchSize || b.unpackedBytes >= maxBatchBytes {
		l.hurry()
	}
}

func (l *lane) newest() *batch {
	if len(l.batches) == 0 {
		return nil
	}
	return l.batches[len(l.batches)-1]
}

// hurry makes the newest batch due, as all the others are, and wakes the goroutine.
func (l *lane) hurry() {
	if b := l.newest(); b != nil {
		b.due = time.Time{}
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// removeOldest ends the wait of those who flush the oldest batch.
func (l *lane) removeOldest() {
	b := l.batches[0]
	l.batches[0] = nil
	l.batches = l.batches[1:]
	l.spans -= len(b.spans)
	l.bytes -= b.heldBytes()
	close(b.done)
}
