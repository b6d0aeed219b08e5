// Package sender gets OTLP spans to a collector, or says how many it could not and
// why. It retries through an outage, waits out rate limits, and splits a request that
// is too large. The library's queue and the command both send through it.
package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/export/client"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// The pause between two attempts doubles from firstPause to longestPause.
const (
	firstPause   = 200 * time.Millisecond
	longestPause = 2 * time.Second
)

// Options says how long a [Sender] waits. A collector that does not answer is
// tried for the destination's Timeout, whatever the options.
type Options struct {
	// Patience is how long one request waits out rate limits. With 0 it does not wait.
	Patience time.Duration
	// Linger is how long an attempt that is under way may go on after Send's context is done.
	// The collector may have its spans already, and only the answer can tell.
	Linger time.Duration
	// OnThrottle, if set, is called from Send before each wait for a rate limit. answer is
	// what the collector said, in the form of a [Result]'s texts.
	OnThrottle func(wait time.Duration, answer string)
}

// Result accounts for every span given to [Sender.Send]. Its texts are each one
// printable line, and hold no header's value.
type Result struct {
	// Delivered spans were accepted by the collector.
	Delivered int
	// Rejected spans were turned down by a collector that may well take others: they
	// were part of a partial success, or too large for a request of their own.
	Rejected int
	// Failed spans were in a request that was refused, or that ran out of time.
	Failed int
	// Err says why spans were lost. It is nil if none was.
	Err error
	// Remark is what the collector said of a request that it accepted whole.
	Remark string
}

// Lost is the number of spans that were not delivered.
func (r Result) Lost() int { return r.Rejected + r.Failed }

// Sender sends to one collector. Any goroutine may use it.
type Sender struct {
	client  client.Client
	timeout time.Duration
	options Options
	secrets secrets
	// notBefore ends the last wait that the collector asked for, which holds for other requests too.
	notBefore atomic.Pointer[time.Time]
}

// New returns a sender for d. It does not connect until the first Send.
func New(d *otelenv.Destination, options Options) (*Sender, error) {
	s := &Sender{timeout: d.Timeout, options: options, secrets: secretsOf(d.Headers)}
	var err error
	s.client, err = client.New(d)
	if err != nil {
		return nil, fmt.Errorf("cannot export to %v: %s", d, s.secrets.explain(err.Error()))
	}
	return s, nil
}

// Close releases the connection.
func (s *Sender) Close() { s.client.Close() }

// Send delivers spans as one request, or in halves for as long as the collector finds
// it too large. It returns soon after ctx is done, or within the options' Linger. Text that
// is not UTF-8, which protobuf refuses, is repaired in place.
func (s *Sender) Send(ctx context.Context, spans []*tracepb.ResourceSpans) Result {
	var result Result
	if count(spans) > 0 {
		s.send(ctx, spans, &result)
	}
	return result
}

// send adds to result, and reports whether a further request is worth trying.
func (s *Sender) send(ctx context.Context, spans []*tracepb.ResourceSpans, result *Result) bool {
	n := count(spans)
	answer := s.request(ctx, spans)
	if answer.Verdict == client.TooLarge && n > 1 {
		first, second := cut(spans, n/2)
		if !s.send(ctx, first, result) {
			result.Failed += count(second)
			return false
		}
		return s.send(ctx, second, result)
	}

	text := s.secrets.explain(answer.Text)
	switch {
	case answer.Verdict == client.Accepted && answer.Rejected == 0:
		result.Delivered += n
		result.Remark = cmp.Or(text, result.Remark)
	case answer.Verdict == client.Accepted:
		rejected := int(min(answer.Rejected, int64(n)))
		result.Delivered += n - rejected
		result.reject(rejected, "the collector rejected them: "+cmp.Or(text, "it gave no reason"))
	case answer.Verdict == client.TooLarge:
		result.reject(n, "one span is more than the collector takes in a request: "+text)
	default:
		result.Failed += n
		result.Err = errors.New(text)
		return answer.Verdict == client.Refused
	}
	return true
}

// reject leaves the cause of a failure in place, as that matters more.
func (r *Result) reject(spans int, cause string) {
	r.Rejected += spans
	if r.Failed == 0 {
		r.Err = errors.New(cause)
	}
}

// request repeats one request until its answer is final, or the time is up.
func (s *Sender) request(ctx context.Context, spans []*tracepb.ResourceSpans) client.Answer {
	if notBefore := s.notBefore.Load(); notBefore != nil {
		sleep(ctx, time.Until(*notBefore))
	}
	start := time.Now()
	deadline := start.Add(s.timeout)
	var previous client.Answer
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		answer := s.attempt(ctx, deadline, spans)
		// Jitter keeps the clients of a restarted collector from returning together.
		wait := max(answer.RetryAfter, pause-rand.N(pause/4))
		switch answer.Verdict {
		case client.Throttled:
			notBefore := time.Now().Add(min(answer.RetryAfter, s.options.Patience))
			s.notBefore.Store(&notBefore)
			if time.Since(start)+wait > s.options.Patience {
				answer.Text = busy(answer)
				return answer
			}
			if s.options.OnThrottle != nil {
				s.options.OnThrottle(wait, s.secrets.explain(answer.Text))
			}
			deadline = time.Now().Add(wait + s.timeout) // the collector is up
		case client.Unavailable:
			if ctx.Err() != nil || !time.Now().Before(deadline) {
				// This attempt was cut short, so an earlier one knows the cause better.
				answer.Text = cmp.Or(previous.Text, "no answer in time: "+answer.Text)
				return answer
			}
			if time.Until(deadline) < wait {
				return answer
			}
		default:
			return answer
		}
		if !sleep(ctx, wait) {
			return answer
		}
		previous = answer
	}
}

// busy describes a throttled request that is given up. A 503 may also be an outage.
func busy(answer client.Answer) string {
	text := "the collector is unavailable or limiting the rate"
	if answer.RetryAfter > 0 {
		text += fmt.Sprintf(", and asked for a wait of %v", answer.RetryAfter.Round(time.Millisecond))
	}
	return text + ": " + answer.Text
}

func (s *Sender) attempt(ctx context.Context, deadline time.Time, spans []*tracepb.ResourceSpans) client.Answer {
	ctx, cancel := s.attemptContext(ctx, deadline)
	defer cancel()
	answer := s.client.Upload(ctx, spans)
	if answer.Verdict == client.InvalidText {
		repairText(spans)
		answer = s.client.Upload(ctx, spans)
	}
	return answer
}

// attemptContext ends at deadline, or Linger after ctx. An attempt that has not begun does not linger.
func (s *Sender) attemptContext(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if s.options.Linger == 0 || ctx.Err() != nil {
		return context.WithDeadline(ctx, deadline)
	}
	lingering, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	stop := context.AfterFunc(ctx, func() {
		sleep(lingering, s.options.Linger)
		cancel()
	})
	return lingering, func() {
		stop()
		cancel()
	}
}

// sleep reports whether ctx outlasted the wait.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// Probe sends d a request with no spans, and returns nil if it is accepted.
func Probe(ctx context.Context, d *otelenv.Destination) error {
	s, err := New(d, Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	if answer := s.request(ctx, []*tracepb.ResourceSpans{{}}); answer.Verdict != client.Accepted {
		return errors.New(s.secrets.explain(answer.Text))
	}
	return nil
}
