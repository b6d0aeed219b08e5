package sampler

import (
	"log"
	"math"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"
)

const (
	// EnvVar names the variable that sets [Level] at start-up.
	EnvVar = "SOT_EVENT_LEVEL"
	// SpanEnvVar names the variable that sets [SpanLevel] at start-up.
	SpanEnvVar = "SOT_SPAN_LEVEL"
	// NoLimit is the default [SpanLevel]: every range is also a span.
	NoLimit = math.MaxInt
)

var level, spanLevel atomic.Int64

func init() {
	SetLevel(fromEnv(EnvVar, 0, "0, so guards are off"))
	SetSpanLevel(fromEnv(SpanEnvVar, NoLimit, "no limit"))
}

// Level returns the event level.
func Level() int { return int(level.Load()) }

// SetLevel changes the event level. Raising it does not bring back functions
// that were left unwrapped because their level was off at decoration time.
func SetLevel(n int) { level.Store(int64(n)) }

// Enabled reports whether ranges of level n are on.
func Enabled(n int) bool { return level.Load() >= int64(n) }

// SpanLevel returns the finest level whose ranges are also spans.
func SpanLevel() int { return int(spanLevel.Load()) }

// SetSpanLevel changes the finest level whose ranges are also spans.
func SetSpanLevel(n int) { spanLevel.Store(int64(n)) }

func fromEnv(name string, fallback int, meaning string) int {
	raw := os.Getenv(name)
	// Env files pass comments, quotes and carriage returns through as part of the value.
	text, _, _ := strings.Cut(raw, "#")
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark) || r == '\uFEFF' })
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		log.Printf("rangebridge: %s=%.40q is not a usable whole number; using %s", name, raw, meaning)
		return fallback
	}
	return n
}
