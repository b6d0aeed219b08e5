package shutdown_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestReadTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{"": shutdown.DefaultTimeout, `"1m30s"`: 90 * time.Second, "5": 0, "0s": 0, "-1s": 0} {
		t.Setenv(shutdown.TimeoutEnvVar, text)
		got, err := shutdown.ReadTimeout()
		if want == 0 {
			want = shutdown.DefaultTimeout
			testtool.WantIn(t, fmt.Sprint(err), shutdown.TimeoutEnvVar, text, "such as 10s")
		} else {
			testtool.Want(t, "error", err, nil)
		}
		testtool.Want(t, text, got, want)
	}
}

func TestLimitPrefersTheCallersDeadlineAndThenTheExits(t *testing.T) {
	testtool.Run(t, func() {
		limit := func(ctx context.Context) time.Time {
			ctx, cancel := shutdown.Limit(ctx)
			defer cancel()
			deadline, _ := ctx.Deadline()
			return deadline
		}
		now := time.Now()
		if d := limit(context.Background()).Sub(now); d < 90*time.Hour || d > 91*time.Hour {
			t.Errorf("the limit is %v", d)
		}
		shutdown.Leave(now.Add(time.Minute))
		testtool.Want(t, "while leaving", limit(context.Background()), now.Add(time.Minute))
		own, cancel := context.WithDeadline(context.Background(), now.Add(time.Hour))
		defer cancel()
		testtool.Want(t, "with a deadline", limit(own), now.Add(time.Hour))
	}, testtool.Env(shutdown.TimeoutEnvVar+"=100h"))
}

// provider answers each call with what flush returns.
type provider struct {
	noop.TracerProvider
	flush func() error
}

func (p *provider) ForceFlush(context.Context) error { return p.flush() }
func (p *provider) Shutdown(context.Context) error   { return p.flush() }

func TestStuckProviderHoldsUpNoOther(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stuck := &provider{flush: func() error { <-t.Context().Done(); return nil }}
	working := &provider{flush: func() error { cancel(); return testtool.ErrFull }}
	shutdown.AddProvider(stuck)
	shutdown.AddProvider(working)
	defer shutdown.RemoveProvider(working)
	testtool.Want(t, "with both", shutdown.FlushSpans(ctx), context.Canceled)
	testtool.Want(t, "last of two", shutdown.IsLast(working), false)

	shutdown.RemoveProvider(stuck)
	testtool.Want(t, "last of one", shutdown.IsLast(working), true)
	testtool.Want(t, "its error is returned", errors.Is(shutdown.FlushSpans(t.Context()), testtool.ErrFull), true)
}

func TestOldestProviderGivesWay(t *testing.T) {
	testtool.Run(t, func() {
		shutdown.AddProvider(&provider{flush: func() error { return errors.New("the oldest") }})
		for range shutdown.MaxProviders {
			shutdown.AddProvider(&provider{flush: func() error { return nil }})
		}
		testtool.Want(t, "error", shutdown.FlushSpans(t.Context()), nil)
	}).WantWarnings(t, "never shut down")
}

func TestWindowsFinishSideBySide(t *testing.T) {
	meeting := make(chan struct{})
	var a, b shutdown.Window
	a.Finish = func() { meeting <- struct{}{}; shutdown.RemoveWindow(&a) }
	b.Finish = func() { <-meeting; shutdown.RemoveWindow(&b) }
	shutdown.AddWindow(&a)
	shutdown.AddWindow(&b)
	testtool.Want(t, "a window before", shutdown.HasWindow(), true)
	shutdown.FinishWindows()
	testtool.Want(t, "a window after", shutdown.HasWindow(), false)
}

func TestSayFallsBackOnStandardError(t *testing.T) {
	for name, c := range map[string]struct {
		handle   func(error)
		patience time.Duration
		want     string
	}{
		"working": {func(err error) { fmt.Println(err, "(handled)") }, time.Hour, "lost (handled)"},
		"stuck":   {func(error) { select {} }, 500 * time.Millisecond, "lost"},
		"panics":  {func(err error) { panic(err) }, time.Hour, "lost"},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				otel.SetErrorHandler(otel.ErrorHandlerFunc(c.handle))
				shutdown.Say(c.patience, errors.New("rangebridge: lost"))
			}).WantWarnings(t, c.want)
		})
	}
}
