package timeline

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
)

// encoder streams JSON objects. encoding/json quotes the strings that need it;
// the rest is appended by hand, as a window can hold millions of events.
type encoder struct {
	to  io.Writer
	buf []byte
	// fresh says that the innermost object or list is still empty.
	fresh bool
	err   error
}

// flush empties the buffer, and returns the first error of any write. After an
// error, what is encoded is thrown away.
func (e *encoder) flush() error {
	if e.err == nil {
		// WriteTo makes an error of a short write.
		_, e.err = bytes.NewReader(e.buf).WriteTo(e.to)
	}
	e.buf = e.buf[:0]
	return e.err
}

func (e *encoder) comma() {
	if !e.fresh {
		e.buf = append(e.buf, ',')
	}
	e.fresh = false
}

// key takes our own names only, which need no escaping.
func (e *encoder) key(name string) *encoder {
	e.comma()
	e.buf = append(append(append(e.buf, '"'), name...), '"', ':')
	return e
}

func (e *encoder) open(bracket byte) { e.buf, e.fresh = append(e.buf, bracket), true }

func (e *encoder) close(bracket byte) { e.buf, e.fresh = append(e.buf, bracket), false }

// event begins an event on a line of its own.
func (e *encoder) event(phase, name string, pid, tid int) {
	if len(e.buf) > 1<<16 {
		_ = e.flush() // kept in e.err
	}
	e.comma()
	e.buf = append(e.buf, '\n')
	e.open('{')
	e.key("ph").text(phase)
	e.key("name").text(name)
	e.key("pid").int(int64(pid))
	e.key("tid").int(int64(tid))
}

func (e *encoder) text(s string) {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(s) // a string cannot fail
		e.buf = append(e.buf, quoted...)
		return
	}
	e.buf = append(append(append(e.buf, '"'), s...), '"')
}

func (e *encoder) int(n int64) { e.buf = strconv.AppendInt(e.buf, n, 10) }

func (e *encoder) bool(b bool) { e.buf = strconv.AppendBool(e.buf, b) }

func (e *encoder) hex(id []byte) { e.buf = append(hex.AppendEncode(append(e.buf, '"'), id), '"') }

// micros writes a time that is not negative, exactly.
func (e *encoder) micros(d time.Duration) {
	e.int(int64(d / 1000))
	e.buf = append(e.buf, '.', '0'+byte(d/100%10), '0'+byte(d/10%10), '0'+byte(d%10))
}

// attribute writes as a string whatever a viewer would refuse or round.
func (e *encoder) attribute(kv attribute.KeyValue) {
	const exact = 1 << 53
	e.comma()
	e.text(string(kv.Key))
	e.buf = append(e.buf, ':')
	switch v := kv.Value; {
	case v.Type() == attribute.BOOL:
		e.bool(v.AsBool())
	case v.Type() == attribute.INT64 && v.AsInt64() >= -exact && v.AsInt64() <= exact:
		e.int(v.AsInt64())
	case v.Type() == attribute.FLOAT64 && math.Abs(v.AsFloat64()) <= math.MaxFloat64:
		e.buf = strconv.AppendFloat(e.buf, v.AsFloat64(), 'g', -1, 64)
	default:
		e.text(attrs.Text(v))
	}
}
